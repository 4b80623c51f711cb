"{study}.tuning":
  type: foresail.pipelines.datasets.JsonFile
  holds: foresail.search.tuning.Tuning
  filepath: data/06_models/{study}/tuning.json
