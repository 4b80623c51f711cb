"""The ledger of issued forecasts, alerts, and the rule by which a challenger is promoted."""
