# The published methods, as described in docs/published-methods.md. Here they run on the SIMULATED samples;
# `--env real` lays conf/real/parameters_papers.yml over them, with the real files and the published dates.

_network: &network
  loss: squared
  head: []
  schedule: constant
  weight_decay: 0
  dropout: 0
  layers: 1
  max_steps: null
  seeds: 1

# The Baltic Dry Index one day ahead, from other series alone. Stage 1 chooses each network's size.
_bdi_network: &bdi_network {<<: *network, learning_rate: 0.01, batch_size: 64, epochs: 100, holdout: 0}

bdi_paper: &bdi
  data:
    path: data/01_raw/bdi_simulated.csv
    time: date
    target: bdi
    past: [bci, bpi, bsi, bhsi, brent, capesize_4tc]
  horizon: 1
  metric: mape
  features: {scaling: level, window: 5, own_past: false}
  validation: {folds: 1, share: 0.2, every: 1}
  backtest: {start: 2023-06-01, every: 1}
  models:
    mlp: &mlp {<<: *bdi_network, units: 16, activation: sigmoid, lookback: 1}
    rnn: &rnn {<<: *bdi_network, units: 16, activation: sigmoid}
    jordan: &jordan {<<: *rnn, kind: rnn, feedback: output}
    lstm: &lstm
      {<<: *bdi_network, units: 16, input_gate: hard_sigmoid, dropout: 0.05, recurrent_dropout: 0.05, truncate: 3}
  search:
    method: grid
    space:
      mlp: &sizes {units: [4, 16, 64]}
      rnn: *sizes
      lstm: *sizes

# Stage 2 keeps the sizes that stage 1 chose on the real data, and forecasts the last year.
bdi_paper_stage2:
  <<: *bdi
  backtest: {start: 2023-12-01, every: 1}
  models:
    mlp: {<<: *mlp, units: 4}
    rnn: {<<: *rnn, units: 4}
    jordan: {<<: *jordan, units: 16}
    lstm: {<<: *lstm, units: 64}
  search: {method: none}

# National load a day ahead with XGBoost, at that library's own defaults but for what the first grid varies.
load_paper: &load
  data:
    path: data/01_raw/load_simulated.csv
  horizon: 24
  season: 168
  metric: r2
  features:
    scaling: level
    strategy: recursive
    lags: [24, 48, 72, 96, 120, 144, 168]
    calendar: [hour, weekday]
  validation: {folds: 5, share: 0.833, every: 24}
  backtest: {start: 2024-11-04, every: 24}
  models:
    xgboost: &trees
      loss: squared
      scaled_target: false
      n_estimators: 100
      learning_rate: 0.3
      max_depth: 6
      min_child_weight: 1
      subsample: 1
      colsample_bytree: 1
      gamma: 0
      reg_lambda: 1
      max_bin: 256
      holdout: 0
      top_features: 3
      rank_by: gain
      keep_features: [hour, weekday]
    papers_choice: &papers_choice {<<: *trees, kind: xgboost, max_depth: 8, subsample: 0.8}
  search:
    method: grid
    space:
      papers_choice: {}
      xgboost:
        max_depth: {low: 4, high: 13}
        subsample: {low: 0.1, high: 1.0, step: 0.1}
        gamma: [0.01, 0.1, 1, 3, 5, 7, 9, 11, 13, 15]

load_paper_grid2:
  <<: *load
  models:
    xgboost: *trees
  search:
    method: grid
    space:
      xgboost:
        max_depth: [4, 8, 13]
        min_child_weight: [1, 10, 100]
        gamma: [0, 7, 14]

# A week ahead: inside the week, the lags are the model's own forecasts.
load_paper_week:
  <<: *load
  horizon: 168
  validation: {folds: 5, share: 0.833, every: 168}
  backtest: {start: 2024-11-04, every: 168}
  models:
    xgboost: {<<: *trees, max_depth: 4, subsample: 0.6} # the first grid's choice on the real data
    papers_choice: *papers_choice
  search: {method: none}

# Tomorrow's treatments from 30 days of every column.
claims_paper:
  data:
    path: data/01_raw/claims_simulated.csv
    time: date
    target: cold
    past: [eye, asthma, dermatitis]
  horizon: 1
  metric: wape
  features: {scaling: level, window: 30}
  validation: {folds: 1, share: 0.2, every: 1}
  backtest: {start: 2024-09-18, every: 1}
  models:
    lstm:
      <<: *network
      units: 45
      activation: relu
      learning_rate: 0.001
      batch_size: 16
      epochs: 200
      patience: 5
      holdout: 0.2
      holdout_at: end
