"""Finds wrong leaves, even ones that move a margin by less than rounding could.

The general bound allows for float32 sums in any order, and grows with the number of trees. But a
port that gives the very bits of one known way of adding has shown what its roundings are.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lockstep_spec import Array
from xgb_lockstep.bounds import EPS, TINY
from xgb_lockstep.checks.numbers import Compared, compare
from xgb_lockstep.diagnosis.cause import Cause
from xgb_lockstep.ports.world import Arithmetic, Evaluation

# So many different answers do not all come out alike by chance.
ENOUGH_ANSWERS = 16
ENOUGH_IN_A_LEAF = 4


@dataclass(frozen=True, eq=False)
class Fault:
    cause: Cause
    compared: Compared
    """Says which values it spoils."""
    node: int | None = None
    row: int | None = None
    """One that shows it at that node. By default, the worst."""
    remark: str = ""


class LeafSearch:
    def __init__(self, evaluation: Evaluation, theirs: Array) -> None:
        self._evaluation, self._theirs = evaluation, theirs
        self._forest, self._link = evaluation.world.forest, evaluation.world.link

    @cached_property
    def habit(self) -> Arithmetic | None:
        """The way of adding whose results the port gives in most values that tell ways apart."""
        best, evidence = self._closest
        return best if evidence >= max(ENOUGH_ANSWERS, self._count(self._telling) / 2) else None

    def held_to_habit(self) -> Compared | None:
        if self.habit is None:
            return None
        values = self._link(self.habit.margins)
        return compare(values, self._theirs, lambda: self._error(self._closest[0], values))

    def beyond_rounding(self, compared: Compared) -> Fault | None:
        """One tree's leaves, if they account for all that is beyond the general bound."""
        evaluation = self._evaluation
        shifts, doubts = self._fit(evaluation.values, evaluation.bound)
        shifts[np.abs(shifts) <= doubts / 2] = 0
        values = self._link(self._moved(evaluation.margins, shifts))
        if shifts.any() and (np.abs(self._theirs - values) <= evaluation.bound).all():
            return self._fault(shifts, compared)
        return None

    def within_rounding(self) -> Fault | None:
        if self._exact(self._closest[0]).all():
            return None
        return self._in_one_leaf() or self._in_one_tree()

    def _in_one_leaf(self) -> Fault | None:
        """Every row is exact but some that reach one leaf, and those are all moved one way."""
        (best, evidence), world = self._closest, self._evaluation.world
        values, output = self._link(best.margins), self._forest.outputs[self._tree]
        # A float64 sum that is rounded to float32 can fall either way.
        slack = EPS * np.abs(best.margins) * ("rounds" in best.name)
        error = self._link.error(best.margins, values, slack) + TINY
        compared = compare(values, self._theirs, lambda: error)
        if best.eps < EPS or evidence < ENOUGH_ANSWERS or not compared.diverged:
            return None
        # The first round's leaves cannot be told from an intercept that is rounded another way.
        if world.intercept_error.any() and output not in self._forest.outputs[: self._tree]:
            return None
        rows = compared.wrong_rows()
        moves = self._link.shift(values, self._theirs, error, self._forest.width)[0][rows, output]
        if np.ptp(self._leaves[rows]) or np.ptp(np.sign(moves)):
            return None
        shifts = np.zeros(self._size)
        shifts[self._leaves[rows[0]]] = np.median(moves)
        moved = self._link(self._moved(best.margins, shifts))
        fits = (np.abs(self._theirs - moved) <= self._error(best, moved)).all()
        return self._fault(shifts, compared) if fits else None

    def _in_one_tree(self) -> Fault | None:
        """With other leaves in one tree, a known way of adding gives every row."""
        if self._count(np.ones(self._theirs.shape, bool)) < ENOUGH_ANSWERS:
            return None
        for way in sorted(self._evaluation.arithmetics, key=lambda way: way.eps):
            values = self._link(way.margins)
            error = self._error(way, values)
            shifts, doubts = self._fit(values, error)
            moved = self._link(self._moved(way.margins, shifts))
            if not (np.abs(self._theirs - moved) <= error).all():
                continue
            # Leaves that are off by their own last digits were only read another way.
            reading = 2 * EPS * np.abs(self._values) + self._evaluation.world.intercept_error.max()
            shifts[np.abs(shifts) <= 2 * doubts + reading] = 0
            shown = (self._count(self._leaves == leaf) for leaf in np.flatnonzero(shifts))
            if not any(count >= ENOUGH_IN_A_LEAF for count in shown):
                return None
            return self._fault(shifts, compare(values, self._theirs, lambda e=error: e))  # type: ignore[misc]
        return None

    def _fault(self, shifts: Array, compared: Compared) -> Fault:
        row = next(iter(compared.wrong_rows()[shifts[self._leaves[compared.wrong_rows()]] != 0]), 0)
        leaf, count = self._leaves[row], np.count_nonzero(shifts)
        ours, theirs = self._values[leaf], self._values[leaf] + shifts[leaf]
        which = "One leaf of one tree has" if count == 1 else f"{count} leaves of one tree have"
        cause = Cause("leaf-differs", f"{which} another value than in the model.")
        remark = f"The model has {ours:.7g} there, and the port adds about {theirs:.7g}."
        return Fault(cause, compared, int(self._forest.roots[self._tree] + leaf), int(row), remark)

    def _error(self, way: Arithmetic, values: Array) -> Array:
        return self._link.error(way.margins, values, way.slack, way.eps)

    def _exact(self, way: Arithmetic) -> Array:
        values = self._link(way.margins)
        return np.asarray(
            np.abs(self._theirs - values) <= (way.eps < EPS) * self._error(way, values)
        )

    def _count(self, chosen: Array) -> int:
        """Of different answers: rows that reach the same leaves are no further evidence."""
        return len(np.unique(self._theirs[chosen]))

    @cached_property
    def _telling(self) -> Array:
        singles = [self._link(way.margins) for way in self._evaluation.arithmetics[:3]]
        return np.asarray(np.ptp(singles, axis=0) > 0)

    @cached_property
    def _closest(self) -> tuple[Arithmetic, int]:
        best = max(self._evaluation.arithmetics, key=lambda way: int(self._exact(way).sum()))
        return best, self._count(self._exact(best) & self._telling)

    @cached_property
    def _tree(self) -> int:
        """The one whose leaves account for most of the differences, by least squares."""
        forest, best = self._forest, self._closest[0]
        values = self._link(best.margins)
        error = self._error(replace(best, slack=self._evaluation.arithmetics[0].slack), values)
        shift, weight = self._weighted(values, error)
        totals, done = np.zeros((2, len(forest.left))), 0
        for leaves in self._evaluation.sums.blocks():
            rows, done = slice(done, done + leaves.shape[1]), done + leaves.shape[1]
            for total, terms in zip(totals, (weight * shift, weight), strict=True):
                by_tree = terms[rows].T[forest.outputs[: len(leaves)]]
                total += np.bincount(leaves.ravel(), by_tree.ravel(), len(total))
        accounted = np.nan_to_num(totals[0] ** 2 / totals[1])
        return int(np.add.reduceat(accounted, forest.roots)[: forest.used].argmax())

    @cached_property
    def _leaves(self) -> Array:
        """By row, numbered within that tree."""
        root = self._forest.roots[self._tree : self._tree + 1]
        return np.asarray(self._forest.leaves(self._evaluation.sums.X, root)[0] - root)

    @property
    def _values(self) -> Array:
        return self._forest.value[self._forest.nodes_of(self._tree)]

    @property
    def _size(self) -> int:
        return len(self._values)

    def _weighted(self, values: Array, error: Array) -> tuple[Array, Array]:
        shift, doubt = self._link.shift(values, self._theirs, error, self._forest.width)
        return shift, doubt.astype(float) ** -2

    def _fit(self, values: Array, error: Array) -> tuple[Array, Array]:
        """By node of that tree: how far its rows are moved, and how far rounding may move them."""
        output = self._forest.outputs[self._tree]
        shift, weight = (array[:, output] for array in self._weighted(values, error))
        moved, total, rows = (
            np.bincount(self._leaves, terms, self._size) for terms in (weight * shift, weight, None)
        )
        return np.nan_to_num(moved / total), np.sqrt(rows / total)

    def _moved(self, margins: Array, shifts: Array) -> Array:
        moved = margins.astype(float)
        moved[:, self._forest.outputs[self._tree]] += shifts[self._leaves]
        return moved
