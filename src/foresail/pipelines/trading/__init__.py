"""The pipelines of a trading study."""
