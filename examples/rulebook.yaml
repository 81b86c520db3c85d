# tradetrial run --rulebook examples/rulebook.yaml ...
- LongOnly
- MaxWeight: 25%
- CashReserve: 0.1
- StopLoss: [0.02, 0.08]
- IndicatorVeto: {indicator: RSI, above: 70}
- DrawdownHalt: {limit: 0.1, bars: 10}
- own_rule.py:small_in_a_downtrend
