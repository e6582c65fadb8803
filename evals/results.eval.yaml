# Does the model act on what a tool returns? docs/measurements.md has the results.
tools: shop/tools.py:PAGED_TOOLS
system: >-
  You are the sales assistant of a shop. Today is 2026-08-20. If a function returns an error,
  correct the call and try again. If a list has more pages, get the next page.

models:
  main:
    model: smollm2-tools:1.7b
    base_url: http://127.0.0.1:11434/v1
    params: {temperature: 0}

cases: [../cases/design/results.yaml]
lint: {disable: [untested_tool, no_tool_untested, untested_confirm]}  # the suite shop covers these

variants:
  prose: {}  # the same tools; the cases return sentences instead of JSON
