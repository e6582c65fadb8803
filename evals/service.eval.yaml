app:
  serve: ["{python}", service.py]
  request: {path: /chat, json: {message: "{prompt}"}}
  refuses: [403]
confirm: shop/policy.py:needs_approval

models:
  main: {base_url: "http://127.0.0.1:11434/v1"}

cases: [../cases/service/*.yaml]
