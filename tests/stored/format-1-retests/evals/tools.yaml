- name: get_order
  description: Get one order.
  parameters: {type: object, properties: {order_id: {type: string}}, required: [order_id]}
  annotations: {readOnlyHint: true}
- name: search_orders
  description: List the orders of a day.
  parameters: {type: object, properties: {day: {type: string}}}
- name: cancel_order
  description: Cancel one order.
  parameters: {type: object, properties: {order_id: {type: string}}, required: [order_id]}
