tools: tools.yaml
system: You help shoppers.
confirm: policy.py:needs_approval
retest: true
translate_history: true
models:
  chat: {model: m, base_url: "${ENDPOINT}", price: {input: 1, output: 2}}
  responses: {model: m, base_url: "${ENDPOINT}", api: responses, stream: true}
  messages: {model: m, base_url: "${ENDPOINT}", api: messages}
  gemini: {model: m, base_url: "${ENDPOINT}", api: gemini}
  converse: {model: m, base_url: "${ENDPOINT}", api: converse}
variants:
  terse: {tools: {search_orders: {description: Search.}}}
cases: [../cases/*.yaml]
