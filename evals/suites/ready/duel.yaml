description: >
  The classic duel: a bare LLM against a moving-average cross, deciding daily, unmasked, with
  fills at the close and no costs. Those terms flatter an LLM; they are here for comparison.
symbols: AAPL
start: 2023-01-01
end: 2023-12-31
agents: [llm, sma_cross]
models: [local]
every: day
mask: false
fill: close
commission: 0
slippage: 0
warmup: 0
