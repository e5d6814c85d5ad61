"""A correct gradient booster for three objectives, which every mutant changes in one place.

It shares no arithmetic with the built-in engine or the diagnosis, so it is a fair test of both.
"""

from collections.abc import Iterator, Mapping
from math import comb
from typing import Any

import numpy as np

from lockstep_spec import Array
from xgb_lockstep.mutants.draws import draw_columns, draw_rows, words
from xgb_lockstep.mutants.grower import EPSILON, HESS, Grower, Node

SQUARED, LOGISTIC, SOFTMAX = OBJECTIVES = ("reg:squarederror", "binary:logistic", "multi:softprob")

Route = dict[int, tuple[Array, float]]
"""For each feature on the way to a leaf: the rows that it lets through, and its share of cover."""


class Textbook(Grower):
    def __init__(
        self, params: Mapping[str, Any], X: Array, y: Array, weight: Array | None, release: str
    ) -> None:
        super().__init__(params, X, release)
        self.objective, self.outputs = params["objective"], int(params.get("num_class", 1))
        self.y = np.eye(self.outputs)[y.astype(int)] if self.objective == SOFTMAX else y[:, None]
        self.weight = np.ones((len(y), 1)) if weight is None else weight[:, None]
        self.stream = words(self.setting("seed"))
        self.intercept = self.as_margin(self.base_score())
        self.margins = np.tile(self.intercept, (len(y), 1))
        self.roots: list[Node] = []

    def base_score(self) -> Array:
        given = self.setting("base_score")
        return self.estimated_score() if given is None else np.full(self.outputs, given, float)

    def estimated_score(self) -> Array:
        mean: Array = (self.y * self.weight).sum(axis=0) / self.weight.sum()
        logs = np.log(mean + EPSILON) if self.objective == SOFTMAX else None
        return mean if logs is None else logs - logs.mean()

    def as_margin(self, score: Array) -> Array:
        share = score.clip(EPSILON, 1 - EPSILON)
        return np.log(share / (1 - share)) if self.objective == LOGISTIC else score

    def link(self, margins: Array) -> Array:
        if self.objective == SOFTMAX:
            powers = np.exp(margins - margins.max(axis=1, keepdims=True))
            return np.asarray(powers / powers.sum(axis=1, keepdims=True))
        return 1 / (1 + np.exp(-margins)) if self.objective == LOGISTIC else margins

    def curvature(self, p: Array) -> Array:
        if self.objective == SOFTMAX:
            return 2 * p * (1 - p) if self.release in ("3.2", "3.3", "3.4") else np.abs(p - self.y)
        return p * (1 - p) if self.objective == LOGISTIC else np.ones_like(p)

    def gradients(self, margins: Array) -> tuple[Array, Array]:
        p = self.link(margins)
        return (p - self.y) * self.weight, np.maximum(self.curvature(p), 1e-16) * self.weight

    def sample(self) -> tuple[Array, list[int]]:
        rows, columns = self.X.shape
        row_share, column_share = self.setting("subsample"), self.setting("colsample_bytree")
        drawn = draw_rows(self.stream, rows, row_share) if row_share < 1 else np.arange(rows)
        seed = next(self.stream) if column_share < 1 or self.release == "3.2" else 0
        return drawn, draw_columns(seed, columns, column_share)

    def new_tree(self, terms: Array) -> Node:
        return self.grow(*self.sample(), terms)

    def boost(self, gradients: tuple[Array, Array] | None = None) -> list[Node]:
        grad, hess = gradients or self.gradients(self.margins)
        for output in range(self.outputs):
            terms = np.column_stack([grad[:, output], hess[:, output], np.ones(len(grad))])
            self.roots.append(self.new_tree(terms))
            self.margins[:, output] += self.tree_output(self.roots[-1], self.X)
        return self.roots[-self.outputs :]

    def tree_output(self, node: Node, X: Array) -> Array:
        if node.split is None:
            return np.full(len(X), node.value)
        left = self.goes_left(node.split, X[:, node.split.feature])
        return np.where(left, *(self.tree_output(child, X) for child in node.children))

    def predict_margin(self, X: Array) -> Array:
        X, margins = self.rounded(X), np.tile(self.intercept, (len(X), 1))
        for number, root in enumerate(self.roots):
            margins[:, number % self.outputs] += self.tree_output(root, X)
        return margins

    def predict(self, X: Array) -> Array:
        return self.link(self.predict_margin(X))

    def cover(self, node: Node) -> float:
        return float(node.sums[HESS])

    def routes(self, node: Node, X: Array, route: Route) -> Iterator[tuple[float, Route]]:
        if node.split is None:
            yield node.value, route
            return
        feature = node.split.feature
        left = self.goes_left(node.split, X[:, feature])
        passed, share = route.get(feature, (True, 1.0))
        for child, side in zip(node.children, (left, ~left), strict=True):
            step = (passed & side, share * self.cover(child) / self.cover(node))
            yield from self.routes(child, X, route | {feature: step})

    def contributions(self, root: Node, X: Array) -> Array:
        """Shapley values of one tree, leaf by leaf, with the bias last."""
        values = np.zeros((len(X), X.shape[1] + 1))
        for value, route in self.routes(root, X, {}):
            values[:, -1] += value * np.prod([share for _, share in route.values()])
            weights = [1 / (len(route) * comb(len(route) - 1, k)) for k in range(len(route))]
            for feature, (passed, share) in route.items():
                # Row k: the leaf's reach, summed over all coalitions of k other features.
                reach = np.zeros((len(route), len(X)))
                reach[0] = 1
                for other in route.keys() - {feature}:
                    reach = reach * route[other][1] + np.roll(reach, 1, axis=0) * route[other][0]
                values[:, feature] += value * (passed - share) * (weights @ reach)
        return values

    def shap_values(self, X: Array) -> Array:
        values = np.zeros((len(X), self.outputs, X.shape[1] + 1))
        values[:, :, -1] = self.intercept
        for number, root in enumerate(self.roots):
            values[:, number % self.outputs] += self.contributions(root, self.rounded(X))
        return values

    def exported(self, node: Node, statistics: bool) -> dict[str, Any]:
        """In the neutral form, with or without gains and covers."""
        shown: dict[str, Any] = {"cover": float(node.sums[HESS])} if statistics else {}
        if node.split is None:
            return shown | {"leaf": node.value}
        shown["left"], shown["right"] = (self.exported(c, statistics) for c in node.children)
        return shown | {k: v for k, v in vars(node.split).items() if statistics or k != "gain"}
