"""SHAP values and their interactions, exactly, by one walk of each tree (TreeSHAP as an integral).

Let each feature be known with probability t. A row then reaches a leaf with probability
P(t) = Π q(t), one factor q = z + (o − z)·t for each feature on the path: z is the share of
cover that passes the feature's tests, and o is 1 if the row passes them, else 0. With the slope
s = (o − z)/q, a leaf of value v gives feature i the Shapley value ∫ v·P·sᵢ dt, and the pair (i, j)
the interaction ½∫ v·P·sᵢ·sⱼ dt, over 0 ≤ t ≤ 1 (Owen 1972). These are polynomials of degree below
the tree's depth, so Gauss–Legendre quadrature at half that many points has no error.

Going down, each edge updates P and notes how it changes its feature's slope. Coming back up, Σ v·P
over the leaves below is known, and the edge is credited with its change of slope times that sum.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from glassboost.floats import Array, f64
from glassboost.forest import BLOCK, Forest, for_blocks, load_block
from glassboost.jit import formula, kernel
from glassboost.rows import Rows
from glassboost.tree import goes_left

#: The edge that leads to a node on the current path.
EDGE = np.dtype([("node", "i8"), ("line", "i8"), ("children_done", "i8"), ("share", "f8")])


class Path(NamedTuple):
    """The walk's state at each depth. The last axis has a lane for each row of the block."""

    edges: Array
    passes: Array  # o, for the edge's feature
    reach: Array  # P at each point
    slope_change: Array  # at each point
    below: Array  # Σ v·P over the leaves done so far, at each point


@cache
def _quadrature(most_points: int) -> Array:
    """[n, 0] holds the points and [n, 1] the weights of the n-point rule on [0, 1]."""
    rules = np.zeros((most_points + 1, 2, most_points))
    for n in range(1, most_points + 1):
        points, weights = np.polynomial.legendre.leggauss(n)
        rules[n, :, :n] = (points + 1) / 2, weights / 2
    return rules


def explain(forest: Forest, rows: Rows, base: Array, nthread: int, *, pairs: bool) -> Array:
    """Values as (rows, outputs, features + 1), with the bias last. `pairs` repeats that axis."""
    size, used = len(forest.lines) + 1, len(forest.features)
    depth = int(forest.roots["depth"].max(initial=0))
    quadrature = _quadrature((min(depth, used) + 1) // 2)
    partners = used if pairs else 1
    lanes = max(1, min(BLOCK, rows.height, 2**22 // max(1, used * partners)))  # ≤ 32 MB of credit
    result = np.zeros((*base.shape, size, size if pairs else 1), np.float32)

    def work(start: int, stop: int, block: Array) -> None:
        at_points = np.ones((3, depth + 1, quadrature.shape[2], lanes))
        path = Path(np.zeros(depth + 1, EDGE), np.ones((depth + 1, lanes), bool), *at_points)
        credit = np.zeros((used, partners, lanes))
        _explain(forest, rows, start, stop, block, quadrature, path, credit, result)

    for_blocks(forest, rows, nthread, work, cost=200)
    expected = np.zeros(base.shape[1])
    _add_expected_values(forest, np.zeros(len(forest.steps)), expected)
    result[:, :, -1, -1] = base + expected
    return result if pairs else result[..., 0]


@formula
def _cover_share(forest: Forest, parent: int, child: int) -> float:
    cover: float = f64(forest.details[parent]["cover"])
    return float(forest.details[child]["cover"] / cover) if cover > 0 else 0.5


@kernel
def _add_expected_values(forest: Forest, means: Array, expected: Array) -> None:
    for at in range(len(means) - 1, -1, -1):
        right: Any = np.int64(forest.steps[at]["right"])
        if right <= at:
            means[at] = forest.details[at]["value"]
        else:
            for child in (right - 1, right):
                means[at] += _cover_share(forest, at, child) * means[child]
    for root in forest.roots:
        expected[root["output"]] += means[root["at"]]


@kernel
def _explain(
    forest: Forest,
    rows: Rows,
    start: int,
    stop: int,
    block: Array,
    quadrature: Array,
    path: Path,
    credit: Array,
    result: Array,
) -> None:
    used, partners, lanes = credit.shape
    for first in range(start, stop, lanes):
        count = min(lanes, stop - first)
        load_block(block, rows, first, count, forest)
        for output in range(result.shape[1]):
            for root in forest.roots:
                if root["output"] == output and root["depth"] > 0:
                    n = (min(root["depth"], used) + 1) >> 1
                    path.edges[0]["node"], path.edges[0]["children_done"] = root["at"], 0
                    _walk(forest, block, quadrature[n, 0, :n], quadrature[n, 1, :n], path, credit)
            for i in range(used):
                for j in range(partners):
                    partner = forest.features[j] if result.shape[3] > 1 else 0
                    for lane in range(count):
                        value = _settle(credit, i, j, lane)
                        result[first + lane, output, forest.features[i], partner] = value
            credit.fill(0.0)


@formula
def _settle(credit: Array, i: int, j: int, lane: int) -> float:
    """A pair shares its credit equally. A feature's own entry is what its pairs leave over."""
    value: float = credit[i, j, lane]
    if credit.shape[1] == 1:
        return value
    if i != j:
        return float(value + credit[j, i, lane]) / 2
    for other in range(len(credit)):
        if other != i:
            value -= (credit[i, other, lane] + credit[other, i, lane]) / 2
    return value


@formula
def _walk(
    forest: Forest, block: Array, points: Array, weights: Array, path: Path, credit: Array
) -> None:
    depth = 0
    while depth > 0 or path.edges[0]["children_done"] < 2:
        edge = path.edges[depth]
        is_leaf = forest.steps[edge["node"]]["right"] == edge["node"]
        if is_leaf or edge["children_done"] == 2:
            value = f64(forest.details[edge["node"]]["value"]) if is_leaf else 1.0
            _go_up(path, depth, path.reach if is_leaf else path.below, value, weights, credit)
            depth -= 1
            path.edges[depth]["children_done"] += 1
        else:
            depth += 1
            _go_down(forest, block, path, depth, points)


@formula
def _go_down(forest: Forest, block: Array, path: Path, depth: int, points: Array) -> None:
    above, edge = path.edges[depth - 1], path.edges[depth]
    step, to_left = forest.steps[above["node"]], above["children_done"] == 0
    edge["node"], edge["line"], edge["children_done"] = step["right"] - to_left, step["line"], 0

    # A feature met before has its factor replaced. Depth 0 stands for z = o = 1, a factor of 1.
    earlier = depth - 1
    while earlier > 0 and path.edges[earlier]["line"] != edge["line"]:
        earlier -= 1
    share = _cover_share(forest, above["node"], edge["node"])
    z_before = path.edges[earlier]["share"] if earlier else 1.0
    z = edge["share"] = z_before * share

    values, passed, passes = block[step["line"]], path.passes[earlier], path.passes[depth]
    threshold, default_left = step["threshold"], step["default_left"] != 0
    for lane in range(len(passes)):
        passes[lane] = passed[lane] & (goes_left(values[lane], threshold, default_left) == to_left)

    for k, t in enumerate(points):
        # A row passes, fails here, or had failed before: three cases, worked out once for all rows.
        q_before, q = z_before + (1 - z_before) * t, z + (1 - z) * t
        slope_before = (1 - z_before) / q_before
        pass_factor, pass_change = q / q_before, (1 - z) / q - slope_before
        fail_factor, fail_change = z * (1 - t) / q_before, -1 / (1 - t) - slope_before
        reach_above, reach = path.reach[depth - 1, k], path.reach[depth, k]
        change, below = path.slope_change[depth, k], path.below[depth, k]
        for lane in range(len(passes)):
            on, was_on = passes[lane], passed[lane]
            factor = pass_factor if on else fail_factor if was_on else share
            reach[lane] = reach_above[lane] * factor
            change[lane] = pass_change if on else fail_change if was_on else 0.0
            below[lane] = 0.0


@formula
def _go_up(
    path: Path, depth: int, sums: Array, value: float, weights: Array, credit: Array
) -> None:
    """Credit the edge with `value` times `sums`, which is Σ v·P over the leaves below it."""
    line, pairs = path.edges[depth]["line"], credit.shape[1] > 1
    own = credit[line, line if pairs else 0]
    for k, weight in enumerate(weights):
        reach, change = sums[depth, k], path.slope_change[depth, k]
        below_parent, scale = path.below[depth - 1, k], weight * value
        for lane in range(len(own)):
            below_parent[lane] += value * reach[lane]
            own[lane] += scale * reach[lane] * change[lane]
        for above in range(1, depth if pairs else 0):
            if path.edges[above]["line"] != line:
                shared, other = credit[line, path.edges[above]["line"]], path.slope_change[above, k]
                for lane in range(len(own)):
                    shared[lane] += scale * reach[lane] * change[lane] * other[lane]
