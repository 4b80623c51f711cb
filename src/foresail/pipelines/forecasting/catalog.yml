"{study}.shard_folder":
  type: foresail.pipelines.datasets.JournalFolder
  filepath: data/02_intermediate/{study}/shards

"{study}.plan":
  type: foresail.pipelines.datasets.JsonFile
  holds: foresail.evaluation.folds.Plan
  filepath: data/04_feature/{study}/plan.json

"{study}.windows":
  type: foresail.pipelines.datasets.ParquetFile
  filepath: data/05_model_input/{study}/windows.parquet

"{study}.tuning":
  type: foresail.pipelines.datasets.JsonFile
  holds: foresail.search.tuning.Tuning
  filepath: data/06_models/{study}/tuning.json

"{study}.forecaster":
  type: foresail.pipelines.datasets.Folder
  holds: foresail.forecaster.forecaster.Forecaster
  filepath: data/06_models/{study}/forecaster

"{study}.predictions":
  type: foresail.pipelines.datasets.Folder
  holds: foresail.evaluation.predictions.Predictions
  filepath: data/07_model_output/{study}/predictions

"{study}.backtest":
  type: foresail.pipelines.datasets.Folder
  holds: foresail.evaluation.backtest.Backtest
  filepath: data/07_model_output/{study}/backtest

"{study}.unreported":
  type: foresail.pipelines.forecasting.datasets.UnreportedBacktest
  filepath: data/07_model_output/{study}/unreported

# A run of part of a pipeline makes these again from what is stored.
"{study}.panel": {type: MemoryDataset, copy_mode: assign}
"{study}.retraining": {type: MemoryDataset, copy_mode: assign}
"{study}.challenger": {type: MemoryDataset, copy_mode: assign}

"{study}.decision":
  type: foresail.pipelines.datasets.JsonFile
  holds: foresail.monitoring.versions.Decision
  filepath: data/06_models/{study}/decision.json

"{study}.champions":
  type: foresail.pipelines.forecasting.datasets.Champions
  study: "{study}"

"{study}.champion":
  type: foresail.pipelines.forecasting.datasets.Champion
  study: "{study}"

"{study}.ledger":
  type: foresail.pipelines.forecasting.datasets.LedgerFiles
  filepath: data/09_ledger/{study}

"{study}.issue":
  type: foresail.pipelines.forecasting.datasets.LatestIssue
  filepath: data/09_ledger/{study}

"{study}.status":
  type: foresail.pipelines.datasets.Folder
  holds: foresail.monitoring.status.Status
  filepath: data/07_model_output/{study}/status

"{study}.forecasts":
  type: foresail.pipelines.datasets.ParquetFile
  filepath: data/07_model_output/{study}/forecast.parquet

"{study}.aggregates":
  type: foresail.pipelines.datasets.Folder
  holds: foresail.forecaster.aggregates.Aggregates
  filepath: data/07_model_output/{study}/aggregates
