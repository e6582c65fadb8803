# Experiments on how to design tools. docs/measurements.md has the results.
tools: shop/tools.py:TOOLS
system: {from: "shop/prompt.py:system_prompt"}
now: 2026-08-20T09:00:00Z
route_by: [action]
lint: {disable: [untested_confirm]}  # the suite shop covers the gate

models:
  main:
    model: smollm2-tools:1.7b
    base_url: http://127.0.0.1:11434/v1
    params: {temperature: 0}

cases: [../cases/design/routing.yaml]

variants:
  terse:
    tools:
      get_inventory: {description: Get inventory.}
  include-price:
    tools:
      get_inventory:
        parameters:
          properties:
            include_price: {type: boolean, description: Set it to true to get the price too.}
  enum:
    tools:
      get_inventory: {parameters: {properties: {product_id: {enum: [A100, B200]}}}}

  no-boundaries:
    tools:
      get_inventory:
        description: >-
          Get the price and stock of one product. Use it when the user asks what a product costs
          or how many are left.
      get_order_by_id:
        description: Get the status and details of one order. Use it when the user gives an order id.
      search_orders:
        description: >-
          List the orders placed between two dates. Use it when the user asks about a day, a month
          or another period.
      cancel_order:
        description: Cancel one order. Use it only when the user asks to cancel and gives the order id.
  no-examples:
    tools:
      get_inventory: {parameters: {properties: {product_id: {description: The product's id.}}}}
      get_order_by_id: &bare-id {parameters: {properties: {order_id: {description: The order's id.}}}}
      cancel_order: *bare-id
      search_orders:
        parameters:
          properties:
            start_date: {description: The first day.}
            end_date: {description: The last day.}
  opaque-names:  # the cases follow a renamed tool
    tools:
      get_inventory:
        name: query_1
        description: >-
          Get the price and stock of one product. Use it when the user asks what a product costs
          or how many are left. Not for orders: use query_2 for those.
      get_order_by_id:
        name: query_2
        description: >-
          Get the status and details of one order. Use it when the user gives an order id.
          Not for a period of time: use query_3. Not for cancelling: use query_4.
      search_orders:
        name: query_3
        description: >-
          List the orders placed between two dates. Use it when the user asks about a day, a month
          or another period. Not when the user gives an order id: use query_2.
      cancel_order:
        name: query_4
        description: >-
          Cancel one order. Use it only when the user asks to cancel and gives the order id.
          Not for checking an order: use query_2.

  period:
    tools:
      search_orders:
        description: >-
          List the orders placed in a period. Use it when the user asks about a day, a month
          or another period. Not when the user gives an order id: use get_order_by_id.
        parameters:
          properties:
            start_date: null
            end_date: null
            period:
              type: string
              description: The period to list.
              enum: [today, yesterday, last_7_days, this_month, last_month, this_year]
          required: [period]
  nested:
    tools:
      get_inventory:
        parameters:
          properties:
            product_id: null
            product:
              type: object
              properties:
                id: {type: string, description: "The product's id, such as C300."}
              required: [id]
          required: [product]
      get_order_by_id: &nested-order
        parameters:
          properties:
            order_id: null
            order:
              type: object
              properties:
                id: {type: string, description: "The order's id, such as C3005."}
              required: [id]
          required: [order]
      cancel_order: *nested-order
      search_orders:
        parameters:
          properties:
            start_date: null
            end_date: null
            dates:
              type: object
              properties:
                start: {type: string, description: "The first day, as YYYY-MM-DD."}
                end: {type: string, description: "The last day, as YYYY-MM-DD."}
              required: [start, end]
          required: [dates]
  merged:
    tools:
      get_inventory:
        description: >-
          Get the price and stock of one product. Use it when the user asks what a product costs
          or how many are left. Not for orders: use manage_orders for those.
      get_order_by_id: null
      search_orders: null
      cancel_order: null
      manage_orders:
        description: >-
          Work with orders. Use the action get when the user gives an order id, search when the
          user asks about a day, a month or another period, and cancel only when the user asks to
          cancel and gives the order id. Not for products: use get_inventory.
        parameters:
          type: object
          properties:
            action: {type: string, description: What to do., enum: [get, search, cancel]}
            order_id: {type: string, description: "For get and cancel: the order's id, such as C3005."}
            start_date: {type: string, description: "For search: the first day, as YYYY-MM-DD."}
            end_date: {type: string, description: "For search: the last day, as YYYY-MM-DD."}
          required: [action]
          additionalProperties: false

  12-tools:
    tools: &eight-more
      get_shipping_rates:
        description: Get the shipping rates to a country.
        parameters: &country {type: object, properties: {country: {type: string}}, required: [country]}
      track_parcel:
        description: Track a parcel by its tracking number.
        parameters: &tracking_number {type: object, properties: {tracking_number: {type: string}}, required: [tracking_number]}
      start_return:
        description: Start the return of a delivered order.
        parameters: &order_id {type: object, properties: {order_id: {type: string}}, required: [order_id]}
      get_invoice:
        description: Get the invoice of an order as a PDF link.
        parameters: *order_id
      search_products:
        description: Find products by a keyword in their name.
        parameters: &keyword {type: object, properties: {keyword: {type: string}}, required: [keyword]}
      get_reviews:
        description: Get the customer reviews of a product.
        parameters: &product_id {type: object, properties: {product_id: {type: string}}, required: [product_id]}
      check_coupon:
        description: Check whether a coupon code is valid.
        parameters: &code {type: object, properties: {code: {type: string}}, required: [code]}
      get_store_hours:
        description: Get the opening hours of the store in a city.
        parameters: &city {type: object, properties: {city: {type: string}}, required: [city]}
  24-tools:
    tools: &twenty-more
      <<: *eight-more
      add_to_cart:
        description: Put a product in the shopping cart.
        parameters: *product_id
      remove_from_cart:
        description: Take a product out of the shopping cart.
        parameters: *product_id
      add_to_wishlist:
        description: Put a product on the wish list.
        parameters: *product_id
      get_warranty:
        description: Get the warranty terms of a product.
        parameters: *product_id
      get_manual:
        description: Get the manual of a product as a PDF link.
        parameters: *product_id
      watch_restock:
        description: Send an email when a product is back in stock.
        parameters: *product_id
      get_refund_status:
        description: Get the status of the refund for an order.
        parameters: *order_id
      repeat_order:
        description: Place an earlier order again.
        parameters: *order_id
      add_gift_wrap:
        description: Add gift wrap to an order.
        parameters: *order_id
      get_gift_card_balance:
        description: Get the balance of a gift card.
        parameters: *code
      find_store:
        description: Find the nearest store in a city.
        parameters: *city
      contact_support:
        description: Send a message to the support team.
        parameters: &message {type: object, properties: {message: {type: string}}, required: [message]}
  24-filtered:
    tools: *twenty-more
    filter: shop/router.py:shortlist
