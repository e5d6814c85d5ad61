"""Correct engines that differ from xgboost in ways that must not fail."""

from functools import partial
from typing import Any

import numpy as np

from lockstep_spec import Array
from xgb_lockstep.mutants.grower import Node, Split
from xgb_lockstep.mutants.mutant import Offers, mutant
from xgb_lockstep.mutants.textbook import Textbook
from xgb_lockstep.mutants.wrong_routes import ThresholdAtUpperValue

harmless = partial(mutant, causes=())
VARIED = ("regression/diabetes", "missing/breast-cancer", "missing/wine", "awkward/heavy-ties")


@harmless("float64", *VARIED, "sampling/rows", "sampling/columns", offers=~Offers.STEPS)
class Float64(Textbook):
    """The textbook engine as it is: all arithmetic in float64."""


@harmless("float64-stepping", *VARIED, offers=~Offers.NOTHING)
class Float64Stepping(Textbook):
    """The same, a round at a time."""


@harmless("margins-only", "regression/weights", "binary/min-child-weight", offers=Offers.NOTHING)
class MarginsOnly(Textbook):
    """It shows nothing but predict_margin."""


@harmless("other-summation-order", *VARIED)
class OtherSummationOrder(Textbook):
    """Sums are taken from the last row to the first."""

    def running_sums(self, terms: Array) -> Array:
        from_here_on = terms[::-1].cumsum(axis=0)[::-1]
        return np.asarray(from_here_on[0] - from_here_on + terms)


@harmless("float32-sums", *VARIED, conventions=("float32-sums",))
class Float32Sums(Textbook):
    """Sums, gains and leaves are in float32, and it says so."""

    def new_tree(self, terms: Array) -> Node:
        return super().new_tree(terms.astype(np.float32))


@harmless("other-node-numbering", *VARIED)
class OtherNodeNumbering(Textbook):
    """Its trees are arrays, numbered depth first with the right child before the left."""

    def exported(self, node: Node, statistics: bool) -> dict[str, Any]:
        nodes, waiting = [], [node]
        while waiting:
            nodes.append(waiting.pop())
            waiting += nodes[-1].children
        number = {id(each): position for position, each in enumerate(nodes)}
        return {
            "left_children": [number[id(n.children[0])] if n.split else -1 for n in nodes],
            "right_children": [number[id(n.children[1])] if n.split else -1 for n in nodes],
            "split_indices": [n.split.feature if n.split else 0 for n in nodes],
            "split_conditions": [n.split.threshold if n.split else n.value for n in nodes],
            "default_left": [bool(n.split and n.split.missing_left) for n in nodes],
        }


@harmless("ties-to-last-feature", "awkward/duplicate-columns", *VARIED)
class TiesToLastFeature(Textbook):
    """Of equal gains, the last feature wins."""

    def best_of(self, splits: list[Split]) -> Split:
        return max(splits, key=lambda split: (split.gain, split.feature))


@harmless("ties-to-last-threshold", *VARIED, offers=Offers.STEPS)
class TiesToLastThreshold(Textbook):
    """Of a feature's equal gains, the threshold met last wins."""

    def choose(self, gains: Array) -> int:
        return len(gains) - 1 - super().choose(gains[::-1])


@harmless("declared-upper-value", *VARIED, conventions=("threshold-at-upper-value",))
class DeclaredUpperValue(ThresholdAtUpperValue):
    """The threshold is the first value on the right, and it says so."""
