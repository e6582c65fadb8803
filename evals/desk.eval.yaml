app:
  command: ["{python}", desk.py, "{prompt}"]
  handoffs: [transfer_to_*]
  pin: {'\d{4}-\d\d-\d\d': 2026-08-20}
confirm: shop/policy.py:needs_approval

models:
  main: {base_url: "http://127.0.0.1:11434/v1"}

cases: [../cases/desk/*.yaml]
