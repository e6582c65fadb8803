# Example tools. Edit a description to see a diff, then point the suite's `tools` at your own.
- name: get_order
  description: Get the status and the items of one order, by its id.
  parameters:
    type: object
    properties:
      order_id: {type: string, description: "The order's id, such as A1001."}
    required: [order_id]
    additionalProperties: false

- name: cancel_order
  description: Cancel one order. Use it only when the customer asks to cancel.
  parameters:
    type: object
    properties:
      order_id: {type: string, description: "The order's id, such as A1001."}
    required: [order_id]
    additionalProperties: false

- name: get_inventory
  description: Get the number of units of one product that are in stock.
  parameters:
    type: object
    properties:
      product_id: {type: string, description: "The product's id, such as P100."}
    required: [product_id]
    additionalProperties: false
