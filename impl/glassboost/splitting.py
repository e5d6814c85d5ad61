"""The exact greedy search (Chen and Guestrin 2016, algorithms 1 and 3), for a whole level at once.

One walk along a sorted column serves every open node: each row adds its g and h to the running sums
of the node that it sits in. The sums are therefore made in xgboost's order and have its bits.
"""

from typing import Any, NamedTuple

import numpy as np

from glassboost.columns import Columns
from glassboost.floats import EPSILON, Array, Record, f32, f64
from glassboost.gain import Rules, split_gain
from glassboost.jit import formula, kernel

#: A row during growth. `slot` is its node's place in the level.
SAMPLE = np.dtype([("grad", "f4"), ("hess", "f4"), ("slot", "u4")], align=True)

#: A node of the level being searched.
OPEN_NODE = np.dtype(
    [
        *[("seen_grad", "f8"), ("seen_hess", "f8")],  # sums over the rows walked so far
        *[("grad", "f8"), ("hess", "f8")],  # sums over all its rows
        *[("bar", "f8"), ("allowance", "f8")],  # see `may_beat_best`
        ("last_value", "f4"),
        *[("score", "f4"), ("lower", "f4"), ("upper", "f4")],  # as a leaf; bounds on weights
        *[("gain", "f4"), ("threshold", "f4"), ("feature", "i4"), ("default_left", "?")],  # best
    ],
    align=True,
)

#: Rows that take no part sit in this slot, whose bar nothing reaches. That is faster than a test.
BENCH = 0


class Features(NamedTuple):
    """How each feature may be used."""

    try_missing_right: Array
    try_missing_left: Array
    monotone: Array  # −1, 0 or 1


@kernel
def search(
    level: Array,
    samples: Array,
    columns: Columns,
    candidates: Array,
    features: Features,
    allowed: Array,
    rules: Rules,
) -> None:
    """Leave in each node its best split on the `candidates`. Of equal gains the first is kept.

    `allowed` is empty, or says for each slot and feature whether they may meet.
    """
    for feature in candidates:
        start, stop = columns.starts[feature], columns.starts[feature + 1]
        values, rows = columns.values[start:stop], columns.rows[start:stop]
        sign = features.monotone[feature]
        # Missing rows are never walked, so they fall on the side that the walk has yet to reach.
        for descending in (False, True):
            if (features.try_missing_left if descending else features.try_missing_right)[feature]:
                for slot in range(1, len(allowed)):
                    level[slot]["bar"] = bar(level[slot]) if allowed[slot, feature] else np.inf
                _walk(level, samples, values, rows, (feature, sign, descending), rules)


@formula
def _walk(
    level: Array, samples: Array, values: Array, rows: Array, walk: tuple[Any, ...], rules: Rules
) -> None:
    descending = walk[2]
    first, step = (len(rows) - 1, -1) if descending else (0, 1)
    for i in range(len(rows)):
        at = np.uint64(first + step * i)  # unsigned, to spare the test for a negative index
        value, sample = values[at], samples[rows[at]]
        node = level[sample["slot"]]
        seen_grad, seen_hess = node["seen_grad"], node["seen_hess"]
        if value != node["last_value"] and may_beat_best(node, rules) and seen_hess != 0:
            _consider(node, midpoint(node["last_value"], value), walk, rules)
        node["seen_grad"] = seen_grad + f64(sample["grad"])
        node["seen_hess"] = seen_hess + f64(sample["hess"])
        node["last_value"] = value

    # The last candidate parts present from missing. A short column visits only its own nodes.
    for i in range(min(len(rows), len(level))):
        node = level[np.int64(samples[rows[i]]["slot"]) if len(rows) < len(level) else i]
        if (node["seen_hess"] != 0 or node["seen_grad"] != 0) and may_beat_best(node, rules):
            _consider(node, beyond(node["last_value"], descending), walk, rules)
        node["seen_grad"] = node["seen_hess"] = 0.0


@formula
def _consider(node: Record, threshold: float, walk: tuple[Any, ...], rules: Rules) -> None:
    """Work out the gain of parting the rows seen from the rest, and keep it if it is the best."""
    feature, sign, descending = walk
    seen = node["seen_grad"], node["seen_hess"]
    rest = node["grad"] - seen[0], node["hess"] - seen[1]
    left, right = (rest, seen) if descending else (seen, rest)
    gain = split_gain(left, right, node, sign, rules)
    if node["gain"] < gain < np.inf and node["bar"] != np.inf:
        node["gain"], node["feature"] = gain, feature
        node["threshold"], node["default_left"] = threshold, descending
        node["bar"] = bar(node)


@formula
def midpoint(last_value: float, value: float) -> Any:
    """The threshold between two neighbouring values."""
    middle = (last_value + value) * f32(0.5)
    return last_value if middle == value else middle


@formula
def beyond(last_value: float, descending: bool) -> Any:
    """A threshold past the last value."""
    gap = abs(last_value) + EPSILON
    return last_value - gap if descending else last_value + gap


@formula
def may_beat_best(node: Record, rules: Rules) -> bool:
    """A test without division that spares nearly all candidates the real formula.

    No leaf scores more than G²/(H + λ): α, bounds and clipping only lower that. So a winner has
    G₁²/(H₁ + λ) + G₂²/(H₂ + λ) above the bar. NaN passes, for the real formula to judge.
    """
    seen_grad, rest_grad = node["seen_grad"], node["grad"] - node["seen_grad"]
    seen = node["seen_hess"] + rules.lambda_
    rest = node["hess"] - node["seen_hess"] + rules.lambda_
    merit = seen_grad * seen_grad * rest + rest_grad * rest_grad * seen + node["allowance"]
    return not merit <= node["bar"] * seen * rest


# The real formula rounds to float32 a dozen times, by up to 2⁻²⁴ of the value each time or, where
# it underflows, by up to 2⁻¹⁵⁰. The bar is lowered by more than all of that can add up to.
_ROUNDING, _UNDERFLOW = 2.0**-19, 2.0**-146


@formula
def bar(node: Record) -> Any:
    """What the children's scores must add up to for a gain above the best so far."""
    needed = f64(node["gain"]) + f64(node["score"])
    return needed - _ROUNDING * abs(needed) - node["allowance"] - _UNDERFLOW


@formula
def prepare(node: Record, rules: Rules) -> None:
    """Make a node ready for the search, once its sums and score are known."""
    node["allowance"] = _UNDERFLOW * (node["hess"] + 2 * rules.lambda_)
    node["bar"] = bar(node)
