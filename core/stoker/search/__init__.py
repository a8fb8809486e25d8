"""Trying candidates on held-out rows: grouping, folds, Optuna studies and workers."""
