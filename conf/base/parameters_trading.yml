# Agents that buy, sell and hold one stock. The bars are SIMULATED: a random walk with nothing to learn.
# To use a real file: kedro run --pipeline=trading --params trading.data.path=FILE
trading:
  kind: trading
  data:
    path: data/01_raw/stock_simulated.csv
  capital: 10000000
  costs:
    commission: 0.00015  # a side; Kiwoom's mock account charges about 0.0035
    slippage: 0.0005
    tax:  # on sales, from each date; write `tax: 0` for an ETF
      1900-01-01: 0.003
      2019-06-03: 0.0025
      2021-01-01: 0.0023
      2023-01-01: 0.002
      2024-01-01: 0.0018
      2025-01-01: 0.0015
      2026-01-01: 0.002
  learners: [dqn, sarsa, expected_sarsa]
  modes: [end_to_end, frozen]
  backtest: {folds: 2}
  paper: {broker: local}
