"""Where jobs run: local processes or Dask."""
