import pickle

import numpy as np
import pytest
import xgboost

import glassboost
from glassboost.tests.drawn import assert_same_trees, draw, train

HIST = {"tree_method": "hist"}


@pytest.mark.parametrize("seed", range(40))
def test_equals_xgboost_given_its_cuts(seed):
    X, info, params = draw(seed, 400, colsample_bynode=[0.5], max_bin=[2, 10, 1000])
    reference = xgboost.DMatrix(X, **info)
    theirs = xgboost.train(params | HIST, reference, 4)
    starts, values = reference.get_quantile_cut()
    cuts = np.split(values, starts[1:-1])
    assert_same_trees(train(params | HIST, glassboost.DMatrix(X, **info), cuts=cuts), theirs)


@pytest.mark.parametrize("seed", range(40, 55))
def test_equals_xgboost_alone_when_every_value_has_a_bin(seed):
    X, info, params = draw(seed, 256)
    theirs = xgboost.train(params | HIST, xgboost.DMatrix(X, **info), 4)
    assert_same_trees(train(params | HIST, glassboost.DMatrix(X, **info)), theirs)


@pytest.mark.parametrize(("heavy", "quartiles"), [(1, [250, 500, 750]), (3, [167, 333, 500])])
def test_its_own_cuts_are_weighted_quantiles(heavy, quartiles):
    x = np.arange(1000.0)
    data = glassboost.DMatrix(x, x, weight=np.where(x < 500, heavy, 1))
    tree = train(HIST | {"max_bin": 4}, data, 1).trees[0]
    assert sorted(tree.threshold[tree.left >= 0]) == quartiles


def test_a_copy_keeps_the_cuts():
    x = np.arange(100.0)
    data = glassboost.DMatrix(x, x)
    copy = pickle.loads(pickle.dumps(train(HIST, data, 1, cuts=[[-1, 7, 200]])))
    copy.update(data, 1)
    assert copy.trees[1].threshold[0] == 7


def test_a_feature_may_have_more_bins_than_16_bits_count():
    x = np.arange(70_000.0)
    booster = train(HIST | {"max_bin": 70_000}, glassboost.DMatrix(x, x >= 69_000), 1)
    assert booster.trees[0].threshold[0] == 69_000


@pytest.mark.parametrize(
    ("params", "cuts", "named"),
    [
        (HIST | {"grow_policy": "lossguide"}, None, "grow_policy"),
        (HIST | {"max_leaves": 4}, None, "max_leaves"),
        (HIST | {"default_direction": "right"}, None, "default_direction"),
        (HIST | {"objective": "reg:absoluteerror", "release": "3.2"}, None, "refits the leaves"),
        ({"colsample_bynode": 0.5}, None, "colsample_bynode=0.5 needs"),
        ({}, [[0, 1], [0, 1]], "only tree_method='hist'"),
        (HIST, [[0, 1]], "1 arrays for 2 features"),
        (HIST, [[0, 1], [1, 0]], r"cuts\[1\]"),
        (HIST, [[0, np.nan], [0, 1]], r"cuts\[0\]"),
        (HIST, [[0], [0, 1]], r"cuts\[0\]"),
        (HIST, [], "cuts is empty"),
    ],
)
def test_what_it_cannot_do_is_refused_by_name(params, cuts, named):
    data = glassboost.DMatrix(np.eye(2), [0, 1])
    with pytest.raises(ValueError, match=named):
        glassboost.Booster(params, [data], cuts=cuts).update(data, 0)
