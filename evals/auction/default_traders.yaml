# Who trades when no traders are named. The personas take part if there is a model.
board: true
traders:
  - persona: aggressive
  - persona: conservative
  - persona: value
  - persona: momentum
  - persona: contrarian
  - {rule: value, count: 3}
  - {rule: momentum, count: 10}
  - {rule: noise, count: 2}
  - {rule: market_maker}
