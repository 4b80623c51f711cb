# The Baltic Dry Index, 60 trading days ahead, on a SIMULATED sample.
# For the real index, add --params bdi.data.path=FILE. Each top-level key is a study and a pipeline.
bdi:
  data:
    path: data/01_raw/bdi_simulated.csv
    time: date
    target: bdi
    past: [bci, bpi, bsi, bhsi, capesize_4tc, brent]
  horizon: 60
  metric: mape
  models: [default, rnn, lstm]
  backtest: {every: 2}
