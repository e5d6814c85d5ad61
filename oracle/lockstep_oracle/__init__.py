"""Drives and observes official xgboost and shap. It holds none of boosting's formulas."""
