"""Mistakes in thresholds and missing values: where a row goes at a split."""

from collections.abc import Iterator

import numpy as np

from lockstep_spec import Array
from xgb_lockstep.mutants.grower import Node, Split
from xgb_lockstep.mutants.mutant import Offers, mutant
from xgb_lockstep.mutants.textbook import Textbook


@mutant("less-or-equal", "regression/diabetes")
class LessOrEqual(Textbook):
    """A value on the threshold goes left."""

    def goes_left(self, split: Split, values: Array) -> Array:
        return np.asarray(super().goes_left(split, values) | (values == split.threshold))


@mutant("threshold-at-upper-value", "binary/breast-cancer")
class ThresholdAtUpperValue(Textbook):
    """The threshold is the first value on the right."""

    def threshold(self, lower: Array, upper: Array) -> Array:
        return upper


@mutant("threshold-at-lower-value", "binary/breast-cancer")
class ThresholdAtLowerValue(Textbook):
    """Rows go left up to the last value on the left, and no further."""

    def threshold(self, lower: Array, upper: Array) -> Array:
        return np.nextafter(lower.astype(np.float32), np.float32(np.inf)).astype(float)


@mutant("threshold-at-column-midpoint", "regression/diabetes", "missing/diabetes")
class ThresholdAtColumnMidpoint(Textbook):
    """The threshold lies between the last value on the left and the next in the whole column."""

    def splits_of(self, feature: int, rows: Array, terms: Array, parent: Array) -> Iterator[Split]:
        self._column = np.unique(self.X[:, feature])
        return super().splits_of(feature, rows, terms, parent)

    def threshold(self, lower: Array, upper: Array) -> Array:
        return super().threshold(lower, self._column[self._column.searchsorted(lower) + 1])


@mutant("nan-left-in-training", "missing/diabetes", "missing/informative", causes=("unexplained",))
class NanLeftInTraining(Textbook):
    """Growth sends NaN left whatever it learned. That looks like imputing, and is not."""

    def grow(self, rows: Array, features: list[int], terms: Array, depth: int = 0) -> Node:
        self._growing = True
        node = super().grow(rows, features, terms, depth)
        self._growing = depth > 0
        return node

    def goes_left(self, split: Split, values: Array) -> Array:
        return np.asarray(super().goes_left(split, values) | (np.isnan(values) & self._growing))


@mutant("float64-comparison", "binary/breast-cancer")
class Float64Comparison(Textbook):
    """Features and thresholds are never rounded to float32."""

    def rounded(self, values: Array) -> Array:
        return values


@mutant("float64-splits", "awkward/float32-collisions", causes=("float64-comparison",))
class Float64Splits(Float64Comparison):
    """Features stay in float64, so it splits between values that xgboost holds to be one."""


@mutant("nan-always-right", "missing/diabetes")
class NanAlwaysRight(Textbook):
    """No direction is learned: NaN goes right."""

    def directions(self, feature: int) -> tuple[bool, ...]:
        return (False,)


@mutant("nan-always-left", "missing/breast-cancer", offers=Offers.STEPS | Offers.STATISTICS)
class NanAlwaysLeft(Textbook):
    """No direction is learned: NaN goes left."""

    def directions(self, feature: int) -> tuple[bool, ...]:
        return (True,)


@mutant("unseen-nan-goes-right", "missing/unseen")
class UnseenNanGoesRight(Textbook):
    """Where training saw no NaN, it goes right."""

    def directions(self, feature: int) -> tuple[bool, ...]:
        return False, True


@mutant("nan-imputed", "missing/informative")
class NanImputed(Textbook):
    """NaN is replaced by zero."""

    def rounded(self, values: Array) -> Array:
        return np.asarray(np.nan_to_num(super().rounded(values)))

    def directions(self, feature: int) -> tuple[bool, ...]:
        return (True,)

    def best_of(self, splits: list[Split]) -> Split:
        split = super().best_of(splits)
        split.missing_left = split.threshold > 0
        return split


@mutant("no-presence-split", "missing/informative")
class NoPresenceSplit(Textbook):
    """It never parts the rows that have a value from those that lack it."""

    def parts_present_from_missing(self) -> bool:
        return False
