"""Grows one tree: search a level, split its nodes, move the rows down; at the end, prune."""

from typing import Any

import numpy as np

from glassboost.constraints import Interactions, feature_rules
from glassboost.dmatrix import DMatrix
from glassboost.floats import LARGEST, Array, Record, f32, f64
from glassboost.gain import Rules, leaf_score, leaf_weight, monotone_bound, worth_splitting
from glassboost.jit import formula, kernel
from glassboost.params import Params
from glassboost.rows import Rows, value_at
from glassboost.sampling import Sampler
from glassboost.splitting import BENCH, OPEN_NODE, SAMPLE, prepare, search
from glassboost.threads import in_stretches
from glassboost.tree import LEAF, NODE, NOTHING, goes_left

_ALL_ALLOWED = np.empty((0, 0), bool)


class Grower:
    """Grows trees on one data set under one set of parameters."""

    def __init__(self, data: DMatrix, params: Params, max_delta_step: float, gappy: Array) -> None:
        release, signs = params.follows, params.monotone_constraints
        self.params = params
        self.rows = data.rows
        self.columns = data.sorted_columns(params.nthread)
        self.features = feature_rules(self.columns, gappy, params)
        self.rules = Rules(
            lambda_=float(params.reg_lambda),
            alpha=float(params.reg_alpha),
            gamma=float(params.min_split_loss),
            eta=float(params.learning_rate / f32(params.num_parallel_tree)),
            min_child_weight=float(params.min_child_weight),
            max_delta_step=float(max_delta_step),
            monotone=bool(signs) if release.classic_gain else any(signs),
            classic_gain=release.classic_gain,
            relative_min_gain=release.relative_min_gain,
            bound_by_half_step=release.bound_by_half_step,
        )

    def grow(self, grad: Array, hess: Array, sampler: Sampler) -> tuple[Array, Array]:
        """The tree's nodes, and its output for each training row."""
        params, rows, rules = self.params, self.rows, self.rules
        samples = np.empty(rows.height, SAMPLE)
        samples["grad"], samples["hess"] = grad, hess
        samples["slot"] = sampler.tree_rows(hess, params)  # the root's slot is 1, the bench's 0
        tree_features = sampler.tree_features(rows.width, params)
        constrained = params.interaction_constraints is not None
        interactions = Interactions(params, rows.height, rows.width) if constrained else None

        position = np.zeros(rows.height, np.uint32)  # every row's node, sampled or not
        nodes, level = np.zeros(128, NODE), np.zeros(2, OPEN_NODE)
        _open_root(nodes, level, samples, rules)
        first, stop = 0, 1  # the level is nodes[first:stop]
        for _ in range(params.max_depth):
            candidates = sampler.level_features(tree_features, params)
            allowed = interactions.allowed if interactions else _ALL_ALLOWED
            level = self._search(level, samples, candidates, allowed)

            if len(nodes) < stop + 2 * (stop - first):
                nodes = np.concatenate([nodes, np.zeros(2 * len(nodes), NODE)])
            below = np.zeros(1 + 2 * (stop - first), OPEN_NODE)
            born = _split_level(
                nodes, first, level, below, samples, position, rows, self.features.monotone, rules
            )
            if not born:
                break
            if interactions:
                interactions.descend(nodes[first:stop])
            first, stop, level = stop, stop + born, below[: 1 + born]

        nodes, outputs = nodes[:stop].copy(), np.empty(stop, np.float32)
        _prune(nodes, outputs, rules)
        return nodes, outputs.take(position)

    def _search(self, level: Array, samples: Array, candidates: Array, allowed: Array) -> Array:
        """Each thread searches its own features; the lowest feature still wins a tie."""

        def search_some(start: int, stop: int) -> Array:
            own = level if stop - start == len(candidates) else level.copy()
            some = candidates[start:stop]
            search(own, samples, self.columns, some, self.features, allowed, self.rules)
            return own

        steps = len(self.columns.values) * len(candidates) // self.rows.width
        best, *others = in_stretches(
            search_some, len(candidates), steps=steps, nthread=self.params.nthread
        )
        for other in others:
            np.copyto(best, other, where=other["gain"] > best["gain"])
        return best


@kernel
def _open_root(nodes: Array, level: Array, samples: Array, rules: Rules) -> None:
    for sample in samples:
        _seat(sample, sample["slot"], level)
    root = level[1]
    root["upper"] = LARGEST if rules.monotone else np.inf
    root["lower"] = -root["upper"]
    nodes[0]["parent"] = NOTHING
    _open(nodes[0], root, root, rules)
    _close_bench(level)


@kernel
def _split_level(
    nodes: Array,
    first: int,
    level: Array,
    below: Array,
    samples: Array,
    position: Array,
    rows: Rows,
    monotone: Array,
    rules: Rules,
) -> int:
    """Make the level's best splits and open their children in `below`. Returns their number."""
    stop = free = first + len(level) - 1
    for number in range(first, stop):
        node, best = nodes[number], level[1 + number - first]
        node["gain"] = best["gain"]
        if worth_splitting(best["gain"], best["score"], rules):
            node["feature"], node["threshold"] = best["feature"], best["threshold"]
            node["default_left"] = best["default_left"]
            node["left"], node["right"] = free, free + 1
            nodes[free]["parent"] = nodes[free + 1]["parent"] = number
            free += 2

    for row, sample in enumerate(samples):
        node, slot = nodes[position[row]], BENCH
        if node["left"] != LEAF:
            value = value_at(rows, row, node["feature"])
            child = node["right"] - goes_left(value, node["threshold"], node["default_left"])
            position[row] = child
            slot = (1 + child - stop) * (sample["slot"] != BENCH)
        _seat(sample, np.uint32(slot), below)

    for number in range(stop, free, 2):
        parent = level[1 + nodes[number]["parent"] - first]
        left, right = below[1 + number - stop], below[2 + number - stop]
        _open(nodes[number], left, parent, rules)
        _open(nodes[number + 1], right, parent, rules)
        sign = monotone[parent["feature"]]
        if sign != 0:
            low, high = (left, right) if sign > 0 else (right, left)
            bound = monotone_bound(nodes[number]["weight"], nodes[number + 1]["weight"], rules)
            low["upper"] = high["lower"] = bound
    _close_bench(below)
    return free - stop


@formula
def _seat(sample: Record, slot: Any, level: Array) -> None:
    """Put a row in a slot and add it to the sums there, which are thus made in row order."""
    sample["slot"] = slot
    level[slot]["grad"] += f64(sample["grad"])
    level[slot]["hess"] += f64(sample["hess"])


@formula
def _close_bench(level: Array) -> None:
    level[BENCH]["bar"] = np.inf
    level[BENCH]["hess"] += 1.0  # keeps both sides heavier than 0, so that ∞ times them is ∞


@formula
def _open(node: Record, open_node: Record, parent: Record, rules: Rules) -> None:
    """Start a node as a leaf, within its parent's bounds."""
    grad, hess = open_node["grad"], open_node["hess"]
    open_node["lower"], open_node["upper"] = parent["lower"], parent["upper"]
    node["left"] = node["right"] = LEAF
    node["weight"], node["cover"] = leaf_weight(grad, hess, open_node, rules), hess
    node["value"] = node["weight"] * f32(rules.eta)
    open_node["score"] = leaf_score(grad, hess, node["weight"], rules)
    prepare(open_node, rules)


@kernel
def _prune(nodes: Array, outputs: Array, rules: Rules) -> None:
    """From the bottom up, undo each split that has two leaves and gained less than γ.

    `outputs` receives what a row that had reached each node now gets.
    """
    for number in range(len(nodes) - 1, -1, -1):
        node = nodes[number]
        if node["left"] != LEAF and node["gain"] < rules.gamma:
            left, right = nodes[node["left"]], nodes[node["right"]]
            if left["left"] == LEAF and right["left"] == LEAF:
                node["left"] = node["right"] = LEAF
                left["feature"] = right["feature"] = NOTHING
                left["default_left"] = right["default_left"] = True
    for number, node in enumerate(nodes):
        outputs[number] = outputs[node["parent"]] if node["feature"] == NOTHING else node["value"]
