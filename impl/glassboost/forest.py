"""Prediction: trees packed into one array, and blocks of rows sent through them side by side."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from glassboost.floats import Array
from glassboost.jit import formula, kernel
from glassboost.rows import Rows, is_sparse
from glassboost.threads import in_stretches
from glassboost.tree import LEAF, NODE, Tree, goes_left

#: A packed node. Its children are `right - 1` and `right`. A leaf sends every row right, to itself.
STEP = np.dtype([("threshold", "f4"), ("line", "u4"), ("right", "u4"), ("default_left", "u4")])
#: What only leaves, explanations and packing need to know of the same node.
DETAIL = np.dtype([("value", "f4"), ("cover", "f4"), ("number", "i4"), ("depth", "i4")])
ROOT = np.dtype([("at", "u4"), ("depth", "i4"), ("output", "i4")])

BLOCK = 64  # rows that go through a tree together


class Forest(NamedTuple):
    roots: Array
    steps: Array
    details: Array
    features: Array  # those that any tree splits on, ascending; a block has a line for each
    lines: Array  # the line of each feature, or −1


def pack(trees: Sequence[Tree], n_features: int) -> Forest:
    # Joined as bytes, because NumPy is slow to join structured arrays.
    nodes = np.frombuffer(bytearray().join(tree.nodes.data for tree in trees), NODE)
    features = np.unique(nodes["feature"][nodes["left"] != LEAF])
    lines = np.full(n_features, -1, np.int32)
    lines[features] = np.arange(len(features))
    roots, sizes = np.zeros(len(trees), ROOT), np.array([len(t.nodes) for t in trees], np.int64)
    roots["at"], roots["output"] = np.cumsum(sizes) - sizes, [tree.output for tree in trees]
    steps, details = np.zeros(len(nodes), STEP), np.zeros(len(nodes), DETAIL)
    forest = Forest(roots, steps, details, features, lines)
    _lay_out(nodes, forest)
    return forest


@kernel
def _lay_out(nodes: Array, forest: Forest) -> None:
    """Renumber each tree breadth first, which puts siblings side by side."""
    for root in forest.roots:
        at = start = np.int64(root["at"])
        free = at + 1
        while at < free:
            step, detail = forest.steps[at], forest.details[at]
            node = nodes[start + detail["number"]]
            detail["value"], detail["cover"] = node["value"], node["cover"]
            root["depth"] = detail["depth"]
            if node["left"] == LEAF:
                step["threshold"], step["right"] = np.nan, at
            else:
                step["threshold"], step["line"] = node["threshold"], forest.lines[node["feature"]]
                step["right"], step["default_left"] = free + 1, node["default_left"]
                for child in (node["left"], node["right"]):
                    forest.details[free]["number"] = child
                    forest.details[free]["depth"] = detail["depth"] + 1
                    free += 1
            at += 1


@formula
def load_block(block: Array, rows: Rows, start: int, count: int, forest: Forest) -> None:
    """Copy the features that the forest uses, of `count` rows, into the columns of `block`."""
    for lane in range(count):
        row = start + lane
        for line, feature in enumerate(forest.features):
            stored = not is_sparse(rows) and feature < rows.width
            block[line, lane] = rows.values[row * rows.width + feature] if stored else np.nan
        if is_sparse(rows):
            for at in range(rows.starts[row], rows.starts[row + 1]):
                line = forest.lines[rows.features[at]]
                if line >= 0:
                    block[line, lane] = rows.values[at]


def for_blocks(
    forest: Forest, rows: Rows, nthread: int, work: Callable[[int, int, Array], None], cost: int = 6
) -> None:
    """Call work(start, stop, block) on threads. One row through one tree takes `cost` steps."""
    in_stretches(
        lambda start, stop: work(
            start, stop, np.empty((len(forest.features) + 1, BLOCK), np.float32)
        ),
        rows.height,
        steps=rows.height * len(forest.roots) * cost,
        nthread=nthread,
    )


_NO_LEAVES = np.empty((0, 0), np.float32)


def add_trees(
    forest: Forest, rows: Rows, margins: Array, nthread: int, leaves: Array = _NO_LEAVES
) -> None:
    """Add each tree's output to `margins`, in order and in float32. Fills `leaves` if given."""

    def work(start: int, stop: int, block: Array) -> None:
        _add_trees(forest, rows, start, stop, block, np.empty(BLOCK, np.uint32), margins, leaves)

    for_blocks(forest, rows, nthread, work)


@kernel
def _add_trees(
    forest: Forest,
    rows: Rows,
    start: int,
    stop: int,
    block: Array,
    reached: Array,
    margins: Array,
    leaves: Array,
) -> None:
    for first in range(start, stop, BLOCK):
        count = min(BLOCK, stop - first)
        load_block(block, rows, first, count, forest)
        for tree, root in enumerate(forest.roots):
            for lane in range(count):
                reached[lane] = root["at"]
            # Every row takes as many steps as the tree is deep, so there is no branch to guess.
            for _ in range(root["depth"]):
                for lane in range(count):
                    step = forest.steps[reached[lane]]
                    value = block[step["line"], lane]
                    left = goes_left(value, step["threshold"], step["default_left"])
                    reached[lane] = step["right"] - left
            for lane in range(count):
                leaf = forest.details[reached[lane]]
                margins[first + lane, root["output"]] += leaf["value"]
                if len(leaves):
                    leaves[first + lane, tree] = leaf["number"]
