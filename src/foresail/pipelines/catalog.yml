# Where each study's datasets live. A project's conf/base/catalog.yml can replace any of them.
"{study}.table":
  type: foresail.pipelines.datasets.TableFile
  filepath: data/02_intermediate/{study}/table.parquet

"{study}.checks":
  type: foresail.pipelines.datasets.JsonFile
  holds: foresail.data.gate.result.GateResult
  filepath: data/03_primary/{study}/checks.json

"{study}.outputs":
  type: foresail.pipelines.datasets.OutputFiles
  filepath: data/08_reporting/{study}
