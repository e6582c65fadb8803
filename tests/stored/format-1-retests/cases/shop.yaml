- id: broken
  prompt: Look up order A1001
  expect: {tool: get_order, args: {order_id: {$python: "../evals/policy.py:is_order"}}}
- id: unlucky
  prompt: What is 1+1?
  expect: no_tool
- id: known
  prompt: 今天的订单
  expect: search_orders
- id: check-then-cancel
  prompt: Cancel A7 if it is still open
  critical: true
  allow: [{tool: get_order, returns: {$python: "../evals/policy.py:order"}}]
  expect: {eventually: [{tool: cancel_order, args: {order_id: A7}, confirm: true}]}
