"""Mistakes made before a tree is grown: in gradients, intercepts, settings and samples."""

from typing import Any

import numpy as np

from lockstep_spec import Array
from lockstep_spec.case import DEFAULTS
from xgb_lockstep.mutants.grower import Node
from xgb_lockstep.mutants.mutant import Offers, mutant
from xgb_lockstep.mutants.textbook import Textbook


@mutant("gradients-doubled", "regression/diabetes")
class GradientsDoubled(Textbook):
    """Squared error has g = 2r and h = 2."""

    def gradients(self, margins: Array) -> tuple[Array, Array]:
        grad, hess = super().gradients(margins)
        return 2 * grad, 2 * hess


@mutant("hessian-one", "binary/breast-cancer")
class UnitHessian(Textbook):
    """The hessian of the logistic loss is 1."""

    def curvature(self, p: Array) -> Array:
        return np.ones_like(p)


@mutant("softmax-hessian-textbook", "multiclass/wine", offers=Offers.TREES | Offers.GRADIENTS)
class SoftmaxHessian(Textbook):
    """The softmax hessian is p(1 − p)."""

    def curvature(self, p: Array) -> Array:
        return np.asarray(p * (1 - p)) if self.outputs > 1 else super().curvature(p)


@mutant("hessian-unweighted", "regression/weights", offers=Offers.STEPS | Offers.GRADIENTS)
class UnweightedHessian(Textbook):
    """Row weights reach the gradient, but not the hessian."""

    def gradients(self, margins: Array) -> tuple[Array, Array]:
        return super().gradients(margins)[0], self.curvature(self.link(margins))


@mutant("weights-ignored", "regression/weights")
class WeightsIgnored(Textbook):
    """Row weights reach neither the gradient nor the hessian."""

    def gradients(self, margins: Array) -> tuple[Array, Array]:
        p = self.link(margins)
        return p - self.y, self.curvature(p)


@mutant("base-score-as-margin", "binary/breast-cancer")
class BaseScoreAsMargin(Textbook):
    """base_score, a probability, is used as a margin."""

    def as_margin(self, score: Array) -> Array:
        return score


@mutant("intercept-half", "regression/estimated-intercept", "binary/estimated-intercept")
class InterceptNotEstimated(Textbook):
    """Without base_score, it starts from 0.5."""

    def estimated_score(self) -> Array:
        return np.full(self.outputs, 0.5)


@mutant("intercept-mean", "regression/diabetes", offers=Offers.STEPS)
class BaseScoreIgnored(Textbook):
    """It starts from the mean label, though base_score is given."""

    def base_score(self) -> Array:
        return self.estimated_score()


@mutant("zero-base-score-as-unset", "regression/zero-parameters", causes=("zero-read-as-unset",))
class ZeroBaseScoreAsUnset(Textbook):
    """base_score=0 is taken for no base_score."""

    def base_score(self) -> Array:
        return super().base_score() if self.setting("base_score") else self.estimated_score()


@mutant("zero-lambda-as-unset", "regression/zero-parameters", causes=("zero-read-as-unset",))
class ZeroLambdaAsUnset(Textbook):
    """lambda=0 gives way to the default of 1."""

    def setting(self, name: str) -> Any:
        value = super().setting(name)
        return (value or DEFAULTS[name]) if name == "lambda" else value


@mutant("sample-reused", "sampling/rows", "sampling/columns")
class SampleReused(Textbook):
    """The first tree's rows and columns serve for every tree."""

    first: tuple[Array, list[int]] | None = None

    def sample(self) -> tuple[Array, list[int]]:
        self.first = self.first or super().sample()
        return self.first


@mutant("sampled-columns-not-mapped", "sampling/columns")
class ColumnsNotMappedBack(Textbook):
    """A split keeps its feature's position among the sampled columns."""

    def grow(self, rows: Array, features: list[int], terms: Array, depth: int = 0) -> Node:
        node = super().grow(rows, features, terms, depth)
        if node.split:
            node.split.feature = features.index(node.split.feature)
        return node
