"""What a tree may do with each feature: missing values, monotony and interactions."""

import numpy as np

from glassboost.columns import Columns
from glassboost.floats import Array, f32
from glassboost.params import Params
from glassboost.splitting import Features
from glassboost.tree import LEAF


def has_missing(columns: Columns, n_rows: int) -> Array:
    """Which columns have gaps, judged as xgboost does by a density in float32."""
    gaps = n_rows - np.diff(columns.starts)
    sparse: Array = f32(1) - f32(gaps) / f32(max(n_rows, 1)) < 1
    return sparse


def feature_rules(columns: Columns, gappy: Array, params: Params) -> Features:
    """Missing values go left unless sending them right could make a different split."""
    count, signs = len(gappy), params.monotone_constraints
    if len(signs) > count:
        raise ValueError(f"monotone_constraints={signs} has more entries than the {count} features")
    monotone = np.zeros(count, np.int8)
    monotone[: len(signs)] = signs

    right = np.full(count, params.default_direction == "right")
    left = ~right
    if params.default_direction == "learn":
        starts, stops = columns.starts[:-1], columns.starts[1:]
        some = gappy & (starts < stops)
        right[some] = columns.values[starts[some]] != columns.values[stops[some] - 1]
    return Features(right, left, monotone)


class Interactions:
    """Follows a tree down, level by level, and says which features each open node may use.

    A node may use the features on its path, and those of any group that holds the whole path.
    """

    def __init__(self, params: Params, n_rows: int, n_features: int) -> None:
        groups = params.interaction_constraints or ()
        self._groups = np.zeros((len(groups), n_features), bool)
        for members, group in zip(self._groups, groups, strict=True):
            members[[feature for feature in group if feature < n_features]] = True
        # Line 0 of each array stands for the bench, so that lines are the level's slots.
        self._on_path = np.zeros((2, n_features), bool)
        self._holds_path = np.ones((2, len(groups)), bool)
        self.allowed = np.ones((2, n_features), bool)
        if params.follows.root_features_end_at_row_count:
            self.allowed[:, n_rows:] = False

    def descend(self, parents: Array) -> None:
        """Move on to the children of the level whose tree nodes are `parents`."""
        split = np.flatnonzero(parents["left"] != LEAF).repeat(2)
        slots, features = np.append(0, split + 1), np.append(0, parents["feature"][split])
        self._on_path = self._on_path[slots]
        self._on_path[np.arange(len(slots)), features] = True
        self._holds_path = self._holds_path[slots] & self._groups.T[features]
        self.allowed = self._on_path | (self._holds_path @ self._groups)
