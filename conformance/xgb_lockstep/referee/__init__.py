"""Judges single nodes in float64, from the reference's gradients.

The referee never produces a reference value. It says whether two different choices are both
right within rounding, and it is only believed where it accepts xgboost's own choice.
"""
