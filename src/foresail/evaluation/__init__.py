"""Folds, the walk-forward backtest, scores, significance, and the choice of `selected`."""
