"{study}.plan":
  type: foresail.pipelines.datasets.JsonFile
  holds: foresail.evaluation.plan.Plan
  filepath: data/04_feature/{study}/plan.json

"{study}.scalers":
  type: foresail.pipelines.datasets.ScalerFiles
  filepath: data/04_feature/{study}/scalers

"{study}.windows":
  type: foresail.pipelines.datasets.ParquetFile
  filepath: data/05_model_input/{study}/windows.parquet

"{study}.forecaster":
  type: foresail.pipelines.datasets.Folder
  holds: foresail.forecaster.forecaster.Forecaster
  filepath: data/06_models/{study}/forecaster

"{study}.predictions":
  type: foresail.pipelines.datasets.ParquetFile
  filepath: data/07_model_output/{study}/predictions.parquet

"{study}.backtest":
  type: foresail.pipelines.datasets.Folder
  holds: foresail.evaluation.backtest.Backtest
  filepath: data/07_model_output/{study}/backtest

"{study}.champion":
  type: foresail.pipelines.datasets.Champion
  study: "{study}"

"{study}.forecasts":
  type: foresail.pipelines.datasets.ParquetFile
  filepath: data/07_model_output/{study}/forecast.parquet
