# A trading study also uses the shared table, checks, scalers, search_folder and outputs.
"{study}.folds":
  type: foresail.pipelines.datasets.JsonFile
  holds: foresail.trading.folds.Folds
  filepath: data/04_feature/{study}/folds.json

"{study}.agent_tuning":
  type: foresail.pipelines.datasets.JsonFile
  holds: foresail.trading.tuning.AgentTuning
  filepath: data/06_models/{study}/tuning.json

"{study}.agent":
  type: foresail.pipelines.datasets.Folder
  holds: foresail.trading.agent.Agent
  filepath: data/06_models/{study}/agent

"{study}.ledgers":
  type: foresail.pipelines.datasets.ParquetFile
  filepath: data/07_model_output/{study}/ledgers.parquet

"{study}.scores":
  type: foresail.pipelines.datasets.ParquetFile
  filepath: data/07_model_output/{study}/scores.parquet

"{study}.paper_folder":
  type: foresail.pipelines.datasets.JournalFolder
  filepath: data/09_paper/{study}
