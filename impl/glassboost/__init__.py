"""XGBoost's exact method, from scratch and to the last bit: `import glassboost as xgb`."""

from glassboost.booster import Booster
from glassboost.dmatrix import DMatrix
from glassboost.training import train
from glassboost.tree import Tree

__all__ = ["Booster", "DMatrix", "Tree", "train"]
