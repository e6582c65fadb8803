app:
  command: ["{python}", agent.py, "{prompt}"]
  cwd: ..
  handoffs: [transfer_to_*]
  saved: request.json
models:
  main: {base_url: "${ENDPOINT}"}
cases:
  - {id: hello, prompt: Hello, expect: no_tool}
  - id: refund
    prompt: I want my money back
    steps: [{expect: transfer_to_billing}, {expect: refund}]
