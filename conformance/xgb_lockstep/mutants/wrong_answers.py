"""Mistakes made after training, in predictions and SHAP values."""

import numpy as np

from lockstep_spec import Array
from xgb_lockstep.mutants.grower import COUNT, Node
from xgb_lockstep.mutants.mutant import Offers, mutant
from xgb_lockstep.mutants.textbook import Textbook

WITH_SHAP = Offers.TREES | Offers.SHAP


@mutant("link-missing", "binary/breast-cancer", offers=Offers.TREES | Offers.PREDICT)
class LinkMissing(Textbook):
    """predict returns margins."""

    def predict(self, X: Array) -> Array:
        return self.predict_margin(X)


@mutant("last-round-unused", "regression/diabetes")
class LastTreeMissing(Textbook):
    """Prediction stops one tree short."""

    def predict_margin(self, X: Array) -> Array:
        last = self.tree_output(self.roots[-1], self.rounded(X))
        return np.asarray(super().predict_margin(X) - last[:, None])


@mutant("shap-saabas", "regression/weights", offers=WITH_SHAP)
class ShapSaabas(Textbook):
    """Each split on the row's own path is credited with the change in expected value."""

    def expected(self, node: Node) -> float:
        below = sum(self.cover(child) * self.expected(child) for child in node.children)
        return below / self.cover(node) if node.children else node.value

    def contributions(self, root: Node, X: Array) -> Array:
        values = np.zeros((len(X), X.shape[1] + 1))
        values[:, -1] = self.expected(root)
        reached = [(root, np.ones(len(X), bool))]
        for node, rows in reached:
            if node.split:
                left = self.goes_left(node.split, X[:, node.split.feature])
                for child, side in zip(node.children, (rows & left, rows & ~left), strict=True):
                    values[side, node.split.feature] += self.expected(child) - self.expected(node)
                    reached.append((child, side))
        return values


@mutant("shap-covers-count-rows", "binary/min-child-weight", offers=WITH_SHAP)
class ShapCoversCountRows(Textbook):
    """Branches are weighed by their rows, not their hessians."""

    def cover(self, node: Node) -> float:
        return float(node.sums[COUNT])


@mutant("shap-bias-without-intercept", "multiclass/wine", offers=WITH_SHAP)
class ShapBiasWithoutIntercept(Textbook):
    """The bias holds the trees' expected value alone."""

    def shap_values(self, X: Array) -> Array:
        values = super().shap_values(X)
        values[:, :, -1] -= self.intercept
        return values
