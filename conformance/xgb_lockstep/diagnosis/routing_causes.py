"""Other ways than xgboost's in which engines send a row down a tree."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lockstep_spec import Array, Tree
from lockstep_spec.arrays import as_float32
from lockstep_spec.tree import Routing, goes_left
from xgb_lockstep.diagnosis.cause import Cause

IMPUTATIONS = ("zero", "mean", "median")


@dataclass(frozen=True, eq=False)
class RoutingCause(Cause):
    routing: Routing


def inclusive(tree: Tree, nodes: Array, values: Array) -> Array:
    return np.asarray(
        goes_left(tree, nodes, values) | (as_float32(values) == tree.threshold[nodes])
    )


def in_float64(thresholds: Callable[[Tree], Array], round_input: bool) -> Routing:
    def routing(tree: Tree, nodes: Array, values: Array) -> Array:
        below = (as_float32(values) if round_input else values) < thresholds(tree)[nodes]
        return np.where(np.isnan(values), tree.default_left[nodes], below)

    return routing


_FLOAT64_THRESHOLDS: tuple[Callable[[Tree], Array], ...] = (
    lambda tree: tree.stated_threshold,
    lambda tree: tree.threshold.astype(float),
    lambda tree: tree.threshold.astype(str).astype(float),  # As printed in a JSON model.
)


def missing_always_goes(left: bool) -> RoutingCause:
    def routing(tree: Tree, nodes: Array, values: Array) -> Array:
        return np.where(np.isnan(values), left, goes_left(tree, nodes, values))

    side = "left" if left else "right"
    sentence = f"A missing value always goes {side}; xgboost follows each split's own direction."
    return RoutingCause(f"nan-always-{side}", sentence, routing)


def imputing(fill: Array) -> Routing:
    def routing(tree: Tree, nodes: Array, values: Array) -> Array:
        return goes_left(tree, nodes, np.where(np.isnan(values), fill[tree.feature[nodes]], values))

    return routing


def _zero_as_missing(tree: Tree, nodes: Array, values: Array) -> Array:
    return goes_left(tree, nodes, np.where(values == 0, np.nan, values))


def imputed_values(X: Array, how: str) -> Array:
    if how == "zero":
        return np.zeros(X.shape[1])
    with warnings.catch_warnings(action="ignore"):  # About columns that are missing throughout.
        statistic = np.nanmean if how == "mean" else np.nanmedian
        return np.asarray(np.nan_to_num(statistic(X.astype(float), axis=0)))


def imputation_sentence(how: str) -> str:
    value = "0" if how == "zero" else f"the column's {how}"
    return (
        f"A missing value is replaced by {value}; xgboost learns a direction for it at each split."
    )


LESS_OR_EQUAL = RoutingCause(
    "less-or-equal",
    "A value equal to the threshold goes left; xgboost sends a row left only if x < threshold.",
    inclusive,
)
FLOAT64 = "Inputs or thresholds are compared in float64; xgboost rounds both to float32 first."


def routing_causes(X: Array, missing: float = np.nan) -> list[RoutingCause]:
    """`X` is what the model was trained on, as far as that is known."""
    causes = [
        LESS_OR_EQUAL,
        *(
            RoutingCause("float64-comparison", FLOAT64, in_float64(thresholds, round_input))
            for thresholds in _FLOAT64_THRESHOLDS
            for round_input in (False, True)
        ),
        *map(missing_always_goes, (False, True)),
        *(
            RoutingCause("nan-imputed", imputation_sentence(how), imputing(imputed_values(X, how)))
            for how in IMPUTATIONS
        ),
        RoutingCause(
            "zero-as-missing",
            "A zero is taken for a missing value; to xgboost only an absent entry is missing.",
            _zero_as_missing,
        ),
    ]
    if not np.isnan(missing):
        sentence = f"{missing:g} is taken for a number, though it stands for a missing value here."
        fill = np.full(X.shape[1], missing)
        causes.append(RoutingCause("missing-marker-ignored", sentence, imputing(fill)))
    return causes
