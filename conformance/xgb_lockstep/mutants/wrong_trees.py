"""Mistakes in choosing splits and leaves."""

from typing import Any

import numpy as np

from lockstep_spec import Array
from xgb_lockstep.mutants.grower import COUNT, GRAD, HESS, Node
from xgb_lockstep.mutants.mutant import Offers, mutant
from xgb_lockstep.mutants.textbook import Textbook

WITH_STATISTICS = Offers.TREES | Offers.STATISTICS


@mutant("gain-sign-reversed", "regression/diabetes")
class GainSignReversed(Textbook):
    """The gain is the parent's score minus the children's."""

    def gain(self, left: Array, right: Array, parent: Array) -> Array:
        return -super().gain(left, right, parent)


@mutant("gain-halved", "regression/gamma")
class GainHalved(Textbook):
    """The gain has the paper's factor ½, so gamma acts twice as hard."""

    def gain(self, left: Array, right: Array, parent: Array) -> Array:
        return super().gain(left, right, parent) / 2


@mutant("gamma-stops-growth", "awkward/xor")
class GammaStopsGrowth(Textbook):
    """A node whose gain is below gamma is never split."""

    def worth_growing(self, gain: float, parent: Array) -> bool:
        return self.worth_keeping(gain) and super().worth_growing(gain, parent)


@mutant("gamma-ignored", "regression/gamma", offers=WITH_STATISTICS)
class GammaIgnored(Textbook):
    """Nothing is pruned."""

    def worth_keeping(self, gain: float) -> bool:
        return True


@mutant("pruning-stops-early", "regression/gamma")
class PruningStopsEarly(Textbook):
    """A node whose child was pruned is not pruned itself."""

    def shields_parent(self, child: Node) -> bool:
        return child.pruned or super().shields_parent(child)


@mutant("alpha-overshoots", "regression/l1-and-l2")
class AlphaOvershoots(Textbook):
    """alpha is taken off a leaf's |G| even where that is less."""

    def leaf_value(self, sums: Array) -> float:
        (lambda_, alpha), grad = self.leaf_penalties(), sums[GRAD]
        return float(self.setting("eta") * (np.sign(grad) * alpha - grad) / (sums[HESS] + lambda_))


@mutant("eta-twice", "regression/diabetes")
class EtaTwice(Textbook):
    """Leaves are scaled by eta twice."""

    def leaf_value(self, sums: Array) -> float:
        return float(super().leaf_value(sums) * self.setting("eta"))


@mutant("eta-missing", "binary/breast-cancer", offers=Offers.STEPS)
class EtaMissing(Textbook):
    """Leaves are not scaled by eta."""

    def leaf_value(self, sums: Array) -> float:
        return float(super().leaf_value(sums) / self.setting("eta"))


@mutant("lambda-missing-from-leaf", "regression/l1-and-l2")
class LambdaMissingFromLeaf(Textbook):
    """lambda is in the gain only."""

    def leaf_penalties(self) -> tuple[float, float]:
        return 0, self.setting("alpha")


@mutant("lambda-missing-from-gain", "regression/l1-and-l2")
class LambdaMissingFromGain(Textbook):
    """lambda is in the leaves only."""

    def gain_penalties(self) -> tuple[float, float]:
        return 0, self.setting("alpha")


@mutant("alpha-missing-from-leaf", "regression/l1-and-l2", offers=WITH_STATISTICS)
class AlphaMissingFromLeaf(Textbook):
    """alpha is in the gain only."""

    def leaf_penalties(self) -> tuple[float, float]:
        return self.setting("lambda"), 0


@mutant("alpha-missing-from-gain", "regression/l1-and-l2", offers=WITH_STATISTICS)
class AlphaMissingFromGain(Textbook):
    """alpha is in the leaves only."""

    def gain_penalties(self) -> tuple[float, float]:
        return self.setting("lambda"), 0


@mutant("min-child-weight-counts-rows", "binary/min-child-weight")
class MinChildWeightCountsRows(Textbook):
    """min_child_weight is held against the number of rows."""

    def heavy_enough(self, sums: Array) -> Array:
        return np.asarray(sums[..., COUNT] >= self.setting("min_child_weight"))


@mutant("one-level-too-deep", "regression/stump", "multiclass/wine")
class OneLevelTooDeep(Textbook):
    """Nodes at max_depth are still split."""

    def setting(self, name: str) -> Any:
        return self.params[name] + 1 if name == "max_depth" else super().setting(name)


@mutant("one-level-too-shallow", "regression/diabetes", offers=WITH_STATISTICS)
class OneLevelTooShallow(Textbook):
    """The root counts as depth 1."""

    def new_tree(self, terms: Array) -> Node:
        return self.grow(*self.sample(), terms, depth=1)


@mutant("quantile-thresholds", "binary/breast-cancer")
class QuantileThresholds(Textbook):
    """Only ten quantiles of a node's values are tried as thresholds."""

    def gaps(self, values: Array) -> Array:
        quantiles = np.quantile(values, np.arange(1, 11) / 11)
        return np.intersect1d(super().gaps(values), values.searchsorted(quantiles, "right") - 1)


@mutant("one-leaf-off", "regression/diabetes", "binary/breast-cancer", causes=("unexplained",))
class OneLeafOff(Textbook):
    """One leaf of tree 3 is 0.3% too large. No rule explains it, so none may be named."""

    def new_tree(self, terms: Array) -> Node:
        root = leaf = super().new_tree(terms)
        while leaf.children:
            leaf = leaf.children[0]
        leaf.value *= 1.003 if len(self.roots) == 3 else 1
        return root
