# Foresail supplies every study's datasets (the catalog files under src/foresail/pipelines); an entry here replaces one.
# To feed a study from any Kedro dataset that loads a DataFrame, define its source and leave out data.path:
#
# sales.source:
#   type: pandas.SQLQueryDataset      # pip install 'kedro-datasets[pandas-sqlquerydataset]'
#   sql: select day, branch, amount from sales
#   credentials: warehouse            # in conf/local/credentials.yml
