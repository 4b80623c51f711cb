# National electricity demand, hourly for a week, on a SIMULATED sample.
load:
  data:
    path: data/01_raw/load_simulated.csv
    holidays: KR
  horizon: 168
  metric: mape
