"""Finds a rightly grown tree that gives the outputs that a candidate was seen to give."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from lockstep_spec import Array, Tree
from xgb_lockstep.referee.audit import Referee, Split
from xgb_lockstep.referee.merit import Spot
from xgb_lockstep.referee.options import directions, options_at

Node = dict[str, Any]
NODES_TRIED = 3_000


class Regrowth:
    """`X` begins with the training rows. `outputs` is each row's leaf, to within `slack`."""

    def __init__(self, referee: Referee, X: Array, outputs: Array, slack: Array) -> None:
        self._referee, self._X, self._outputs, self._slack = referee, X, outputs, slack
        self._tried = 0

    def tree(self) -> Tree | None:
        root = self._node(self._referee.root, np.arange(len(self._X)))
        output = self._referee.ground.gradients.output
        return None if root is None else replace(Tree.from_nested(root), output=output)

    def _node(self, spot: Spot, seen: Array) -> Node | None:
        referee = self._referee
        self._tried += 1
        leaf = referee.leaf(spot)
        fits = np.abs(self._outputs[seen] - leaf.value) <= leaf.error + self._slack[seen]
        if fits.all() and not referee.must_split(spot):
            return {"leaf": leaf.value}
        for split in self._best_splits(spot):
            for node, left in self._forms(spot, split, seen):
                sides = list(zip(split.children, (seen[left], seen[~left]), strict=True))
                if self._tried > NODES_TRIED or not all(self._plausible(*side) for side in sides):
                    continue
                if (a := self._node(*sides[0])) is None or (b := self._node(*sides[1])) is None:
                    continue
                prunable = referee.rules.gamma_stops_growth or ("leaf" in a and "leaf" in b)
                if not (prunable and split.gain.most < referee.rules.gamma):
                    a, b = (b, a) if node.pop("mirrored") else (a, b)
                    return node | {"left": a, "right": b}
        return None

    def _best_splits(self, spot: Spot) -> Iterator[Split]:
        referee = self._referee
        if (best := referee.best(spot)) is None:
            return
        options = options_at(referee, spot)
        for index in np.flatnonzero(options.gain >= best.gain.value - 4 * best.gain.error):
            split = referee.split(spot, options, int(index))
            good = split.gain.most >= best.gain.least and split.gain.most > referee.minimum_gain(
                spot
            )
            if good and referee.could_admit(spot, split.feature, *split.children):
                yield split

    def _forms(self, spot: Spot, split: Split, seen: Array) -> Iterator[tuple[Node, Array]]:
        """The ways to write a split down, with where each sends the rows."""
        referee, feature = self._referee, split.feature
        values = self._X[seen, feature]
        trained_on = referee.ground.features.X[spot.rows, feature]
        settled = np.isnan(trained_on).any()
        for missing_left in directions(referee, feature):
            mirrored = bool(np.isnan(split.upper)) and missing_left
            if settled and missing_left != split.missing_left and not mirrored:
                continue
            gap = (split.lower, split.upper)
            if mirrored:
                gap = (np.nan, np.nanmin(trained_on))
            for place in referee.thresholds(spot, feature, *gap, mirrored):
                node = {"feature": feature, "missing_left": missing_left, "threshold": place.value}
                stump = Tree.from_nested(node | {"left": {"leaf": 0}, "right": {"leaf": 0}})
                left = referee.rules.routing(stump, np.asarray(0), values)
                yield node | {"mirrored": mirrored}, left ^ mirrored

    def _plausible(self, spot: Spot, seen: Array) -> bool:
        """Each leaf holds a training row, so every output must be a training row's too."""
        known = np.sort(self._outputs[spot.rows])
        if not known.size:
            return False
        outputs, slack = self._outputs[seen], self._slack[seen] + self._slack[spot.rows].max()
        nearest = np.searchsorted(known, outputs - slack).clip(max=len(known) - 1)
        return bool((np.abs(known[nearest] - outputs) <= slack).all())
