"""The pipeline of a forecasting study."""
