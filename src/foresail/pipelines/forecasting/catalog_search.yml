"{study}.tuning":
  type: foresail.pipelines.datasets.JsonFile
  holds: foresail.search.tuning.Tuning
  filepath: data/06_models/{study}/tuning.json

"{study}.search_folder":
  type: foresail.pipelines.forecasting.tuning.SearchFolder
  path: data/06_models/{study}/search
