# Foresail supplies every study's datasets (the catalog files under src/foresail/pipelines); an entry here replaces one.
# To feed a study from any Kedro dataset that loads a DataFrame, define its source and leave out data.path:
#
# sales.source:
#   type: pandas.ParquetDataset       # pip install 'kedro-datasets[pandas-parquetdataset]' s3fs
#   filepath: s3://exports/sales.parquet
#   credentials: exports              # in conf/local/credentials.yml
