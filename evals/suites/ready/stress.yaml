description: The same agents through four sell-offs and a rebound.
sample: [AAPL, IBM, MSFT]
periods:
  - {start: 2000-09-01, end: 2001-03-31} # the dot-com bust
  - {start: 2008-09-01, end: 2009-03-09} # the financial crisis
  - {start: 2009-03-10, end: 2009-08-31} # the rebound from it
  - {start: 2010-04-15, end: 2010-07-31} # the flash crash and after
  - {start: 2011-07-01, end: 2011-10-31} # the US downgrade and the euro crisis
agents: [hybrid, llm]
models: [local]
