description: What each part of the hybrid agent adds, by switching one off at a time.
sample: [AAPL, IBM, MSFT]
each_symbol: true
start: 2011
end: 2012
agents: [hybrid]
models: [local]
vary:
  - {name: no memory, memory: false}
  - {name: no tools, analyst.tool_rounds: 0}
  - {name: no gate, rulebook: none}
  - {name: no mask, mask: false}
