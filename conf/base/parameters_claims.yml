# Daily insured treatments, four weeks ahead, on a SIMULATED sample.
claims:
  data:
    path: data/01_raw/claims_simulated.csv
    time: date
    target: cold
    holidays: KR
  horizon: 28
  metric: wape
  backtest: {every: 7}
