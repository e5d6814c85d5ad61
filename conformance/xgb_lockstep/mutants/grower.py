"""Exact greedy growth of one tree, in float64 and in steps small enough to override one by one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lockstep_spec import Array

GRAD, HESS, COUNT = range(3)
"""The last axis of `sums`."""
EPSILON = 1e-6


@dataclass
class Split:
    feature: int
    threshold: float
    missing_left: bool
    gain: float


@dataclass
class Node:
    sums: Array
    value: float
    split: Split | None = None
    children: tuple["Node", ...] = ()
    pruned: bool = False


def shrunk(grad: Array, alpha: float) -> Array:
    return np.asarray(np.sign(grad) * np.maximum(np.abs(grad) - alpha, 0))


def newton_step(sums: Array, lambda_: float, alpha: float) -> Array:
    grad, hess = sums[..., GRAD], sums[..., HESS]
    return np.where(hess > 0, -shrunk(grad, alpha) / np.where(hess > 0, hess + lambda_, 1), 0)


class Grower:
    def __init__(self, params: Mapping[str, Any], X: Array, release: str) -> None:
        self.params, self.release = params, release
        self.X = self.rounded(X)

    def setting(self, name: str) -> Any:
        return self.params.get(name)

    def rounded(self, values: Array) -> Array:
        """Features and thresholds are float32 numbers, whatever the arithmetic."""
        return values.astype(np.float32).astype(float)

    def leaf_penalties(self) -> tuple[float, float]:
        return self.setting("lambda"), self.setting("alpha")

    def gain_penalties(self) -> tuple[float, float]:
        return self.setting("lambda"), self.setting("alpha")

    def leaf_value(self, sums: Array) -> float:
        if self.release in ("3.2", "3.3") and not self.heavy_enough(sums):
            return 0.0
        return float(self.setting("eta") * newton_step(sums, *self.leaf_penalties()))

    def score(self, sums: Array) -> Array:
        lambda_, alpha = self.gain_penalties()
        return np.asarray(-shrunk(sums[..., GRAD], alpha) * newton_step(sums, lambda_, alpha))

    def gain(self, left: Array, right: Array, parent: Array) -> Array:
        return np.asarray(self.score(left) + self.score(right) - self.score(parent))

    def heavy_enough(self, sums: Array) -> Array:
        return np.asarray(sums[..., HESS] >= self.setting("min_child_weight"))

    def running_sums(self, terms: Array) -> Array:
        return terms.cumsum(axis=0)

    def total(self, terms: Array) -> Array:
        return self.running_sums(terms)[-1] if len(terms) else np.zeros(3, terms.dtype)

    def gaps(self, values: Array) -> Array:
        """The positions in the sorted values after which a threshold is tried."""
        return np.flatnonzero(values[:-1] < values[1:])

    def threshold(self, lower: Array, upper: Array) -> Array:
        middle = self.rounded((lower + upper) / 2)
        return np.where(middle > lower, middle, upper)

    def directions(self, feature: int) -> tuple[bool, ...]:
        """Whether missing values go left, in the order tried."""
        column = self.X[:, feature]
        present = column[~np.isnan(column)]
        learned = len(present) < len(column) and present.min() < present.max()
        return (False, True) if learned else (True,)

    def parts_present_from_missing(self) -> bool:
        return True

    def choose(self, gains: Array) -> int:
        """Of equal gains, the one met first."""
        return int(gains.argmax())

    def splits_of(self, feature: int, rows: Array, terms: Array, parent: Array) -> Iterator[Split]:
        """A feature's best split for each direction that missing values may take."""
        column = self.X[rows, feature]
        order = column.argsort(kind="stable")[: np.count_nonzero(~np.isnan(column))]
        if not len(order):
            return
        values, running = column[order], self.running_sums(terms[rows[order]])
        absent, gaps = self.total(terms[rows[np.isnan(column)]]), self.gaps(values)
        for missing_left in self.directions(feature):
            # Rows are gathered from the side that the missing ones do not take.
            after = gaps[::-1] if missing_left else gaps
            left = running[after] + absent * missing_left
            thresholds = self.threshold(values[after], values[after + 1])
            if absent[COUNT] and self.parts_present_from_missing():
                end, outwards = (values[0], -1) if missing_left else (values[-1], 1)
                beyond = self.rounded(end + outwards * self.rounded(abs(end) + EPSILON))
                left = np.vstack([left, absent if missing_left else running[-1]])
                thresholds = np.append(thresholds, beyond)
            allowed = self.heavy_enough(left) & self.heavy_enough(parent - left)
            if allowed.any():
                gains = self.gain(left[allowed], parent - left[allowed], parent)
                best = self.choose(gains)
                threshold = float(thresholds[allowed][best])
                yield Split(feature, threshold, missing_left, float(gains[best]))

    def best_of(self, splits: list[Split]) -> Split:
        return max(splits, key=lambda split: split.gain)

    def worth_growing(self, gain: float, parent: Array) -> bool:
        if self.release in ("3.2", "3.3", "3.4"):
            return gain > EPSILON
        return bool(gain > np.finfo(np.float32).eps * self.score(parent))

    def worth_keeping(self, gain: float) -> bool:
        return bool(gain >= self.setting("gamma"))

    def shields_parent(self, child: Node) -> bool:
        return child.split is not None

    def goes_left(self, split: Split, values: Array) -> Array:
        return np.where(np.isnan(values), split.missing_left, values < split.threshold)

    def grow(self, rows: Array, features: list[int], terms: Array, depth: int = 0) -> Node:
        """`terms` holds a gradient, a hessian and a 1 for each training row."""
        sums = self.total(terms[rows])
        leaf = Node(sums, self.leaf_value(sums))
        if depth >= self.setting("max_depth"):
            return leaf
        splits = [split for f in features for split in self.splits_of(f, rows, terms, sums)]
        if not splits or not self.worth_growing((split := self.best_of(splits)).gain, sums):
            return leaf
        left = self.goes_left(split, self.X[rows, split.feature])
        children = [self.grow(rows[side], features, terms, depth + 1) for side in (left, ~left)]
        if not self.worth_keeping(split.gain) and not any(map(self.shields_parent, children)):
            return replace(leaf, pruned=True)
        return Node(sums, leaf.value, split, tuple(children))
