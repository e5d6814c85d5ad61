from math import comb

import numpy as np
import pytest
import xgboost

import glassboost
from glassboost.tests.drawn import draw, train


def expectation(tree, node, X, known):
    """In float64, for each set of known features (the lines of `known`) and each row."""
    if tree.left[node] < 0:
        return float(tree.value[node])
    values = X[:, tree.feature[node]]
    left = np.where(np.isnan(values), tree.default_left[node], values < tree.threshold[node])
    return sum(
        np.where(
            known[:, [tree.feature[node]]], goes, float(tree.cover[child]) / float(tree.cover[node])
        )
        * expectation(tree, child, X, known)
        for child, goes in ((tree.left[node], left), (tree.right[node], ~left))
    )


def enumerated(booster, X):
    """Shapley values and interactions from their definition, as (rows, features, features)."""
    n = X.shape[1]
    known = (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(bool)
    worth = sum(expectation(tree, 0, X, known) for tree in booster.trees)
    signs, sizes = np.where(known, 1, -1), known.sum(axis=1)

    def weights(players, others):
        return np.array([1 / (players * comb(players - 1, size)) for size in others])

    values, pairs = np.zeros((len(X), n)), np.zeros((len(X), n, n))
    for i in range(n):
        values[:, i] = (weights(n, sizes - known[:, i]) * signs[:, i]) @ worth
        for j in set(range(n)) - {i}:
            shares = weights(n - 1, sizes - known[:, i] - known[:, j])
            pairs[:, i, j] = (shares * signs[:, i] * signs[:, j]) @ worth / 2
        pairs[:, i, i] = values[:, i] - pairs[:, i].sum(axis=1)
    return values, pairs


def errors(ours, X):
    """The engine's largest error and xgboost's: of the values, then of the interactions."""
    theirs = xgboost.Booster({"nthread": 1}, model_file=ours.save_raw())
    for how, exact in zip(("pred_contribs", "pred_interactions"), enumerated(ours, X), strict=True):
        no_bias = tuple(map(slice, exact.shape))
        yield tuple(
            abs(booster.predict(library.DMatrix(X), **{how: True})[no_bias] - exact).max()
            for booster, library in ((ours, glassboost), (theirs, xgboost))
        )


@pytest.mark.parametrize(
    ("depth", "rounds", "offset"), [(3, 60, 0), (6, 80, 0), (6, 10, 100), (25, 2, 0)]
)
def test_is_as_accurate_as_xgboost(depth, rounds, offset):
    rng = np.random.default_rng(depth)
    X = rng.normal(size=(400, 6)).astype(np.float32)
    y = offset + X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + rng.normal(size=400)
    X[rng.random(X.shape) < 0.1] = np.nan
    params = {"max_depth": depth, "lambda": 0, "base_score": 0}
    booster = train(params, glassboost.DMatrix(X, y), rounds)
    for ours, theirs in errors(booster, X[:70]):
        assert ours <= 2 * theirs < 1e-2


@pytest.mark.parametrize("seed", range(12))
def test_agrees_with_xgboost_on_awkward_models(seed):
    X, info, params = draw(seed, 200)
    ours = train(params | {"min_child_weight": 0.1}, glassboost.DMatrix(X, **info), 2)
    theirs = xgboost.Booster({"nthread": 1}, model_file=ours.save_raw())
    scale = sum(abs(tree.value).max() for tree in ours.trees)
    for how in ({"pred_contribs": True}, {"pred_interactions": True}):
        np.testing.assert_allclose(
            ours.predict(glassboost.DMatrix(X[:40]), **how),
            theirs.predict(xgboost.DMatrix(X[:40]), **how),
            rtol=1e-5,
            atol=1e-5 * scale,
        )
