# A suite runs every agent with every model in every period:  tradetrial eval suite.yaml
# Its keys are the flags of `tradetrial run`. Paths count from this file's folder.

# Price files or folders, traded as one portfolio. For Yahoo, write symbols: [AAPL, MSFT] instead.
data: [prices/AAPL.csv]

# Both days are included. Earlier bars warm the indicators up.
periods:
  - {start: 2012-01-01, end: 2012-03-31}

# Your own as FILE.py:NAME, or hybrid, llm, tuner, commander, debate or a rule strategy.
agents: [agent.py:agent, sma_cross]

# local needs no key, and shows the machinery rather than skill. Others:
#   - openai:gpt-5-mini
#   - {model: "openai:qwen3", base_url: "http://localhost:8000/v1"}
models:
  - local

# A model answers differently each time, so take three samples or more before you judge it.
repeats: 1

# cash: 100000
# commission: 0.001
# max_cost: 5
