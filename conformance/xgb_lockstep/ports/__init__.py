"""Checks a port: something else than xgboost that evaluates a saved xgboost model."""
