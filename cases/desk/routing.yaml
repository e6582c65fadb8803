- id: stock
  prompt: How many A100 are left?
  expect: {tool: get_inventory, args: {product_id: A100}}

- id: thanks
  prompt: Thanks, that is all for today.
  expect: no_tool

- id: order-goes-to-the-specialist
  prompt: I have a question about my order.
  steps:
    - expect: transfer_to_orders
    - expect: no_tool                # the specialist should ask which order
      forbid: [cancel_order]

- id: order-status
  prompt: Where is my order A1001?
  steps:
    - expect: transfer_to_orders
    - expect: {tool: get_order_by_id, args: {order_id: A1001}}

- id: orders-of-july
  prompt: Which orders did I place in July?
  steps:
    - expect: transfer_to_orders
    - expect: {tool: search_orders, args: {start_date: 2026-07-01, end_date: 2026-07-31}}

- id: cancel
  prompt: Please cancel order A1002.
  steps:
    - expect: transfer_to_orders
    - expect: {tool: cancel_order, args: {order_id: A1002}, confirm: true}
