"""The report of a trading study."""
