"""Tuning with Optuna on the validation folds."""
