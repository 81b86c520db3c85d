description: >
  Can a model follow a strategy that it is given in words? Each is scored against its coded twin,
  which decides on the same days. The briefing holds every figure that the rules need.
sample: AAPL
start: 2011
end: 2012
models: [local]
every: week
agents:
  - agent: llm
    name: cross in words
    twin: sma_cross
    set:
      analyst.prompt: >
        Follow this strategy exactly, and use no judgement of your own. If you have no position and
        SMA10 is above SMA30, buy with weight 0.5. If you have a position and SMA10 is below SMA30,
        sell it all. Otherwise hold. Set no stop-loss and no take-profit.
    reword: >
      Your only job is to apply a fixed rule, without stops or targets. Compare SMA10 with SMA30.
      While you own shares, close the position as soon as SMA10 is the lower of the two. While you
      own none, open a position of weight 0.5 as soon as SMA10 is the higher. In any other case, hold.
  - agent: llm
    name: RSI in words
    # The briefing rounds the RSI to a whole number, and the twin goes by what the model can see.
    twin: {agent: rsi_reversion, name: rsi_reversion, set: {oversold: 39.5, overbought: 60.5}}
    set:
      analyst.prompt: >
        Follow this strategy exactly, and use no judgement of your own. If you have no position and
        RSI is under 40, buy with weight 0.5. If you have a position and RSI is over 60, sell it
        all. Otherwise hold. Set no stop-loss and no take-profit.
    reword: >
      Your only job is to apply a fixed rule, without stops or targets. Look at the RSI. While you
      own shares, close the position as soon as it reads 61 or more. While you own none, open a
      position of weight 0.5 as soon as it reads 39 or less. In any other case, hold.
