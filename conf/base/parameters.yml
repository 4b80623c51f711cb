# Each top-level key is a study, and a pipeline of that name. The files in data/01_raw are SIMULATED.
# To use a real file: kedro run --pipeline=bdi --params bdi.data.path=FILE

# The Baltic Dry Index, 60 trading days ahead.
bdi:
  data:
    path: data/01_raw/bdi_simulated.csv
    time: date
    target: bdi
    past: [bci, bpi, bsi, bhsi, capesize_4tc, brent]
  horizon: 60
  metric: mape
  backtest: {every: 2}

# National electricity demand, hourly for a week.
load:
  data:
    path: data/01_raw/load_simulated.csv
    holidays: KR
  horizon: 168
  metric: mape

# Daily insured treatments, four weeks ahead.
claims:
  data:
    path: data/01_raw/claims_simulated.csv
    time: date
    target: cold
    holidays: KR
  horizon: 28
  metric: wape
