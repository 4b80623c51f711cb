# Where each study's datasets live. A project's conf/base/catalog.yml can replace any of them.
"{study}.table":
  type: foresail.pipelines.datasets.TableFile
  filepath: data/02_intermediate/{study}/table.parquet

"{study}.checks":
  type: foresail.pipelines.datasets.JsonFile
  holds: foresail.data.gate.result.GateResult
  filepath: data/03_primary/{study}/checks.json

"{study}.scalers":
  type: foresail.pipelines.datasets.ScalerFiles
  filepath: data/04_feature/{study}/scalers

"{study}.search_folder":
  type: foresail.pipelines.datasets.JournalFolder
  filepath: data/06_models/{study}/search

"{study}.outputs":
  type: foresail.pipelines.datasets.OutputFiles
  filepath: data/08_reporting/{study}
