import numpy as np
import pytest
import xgboost

import glassboost
from glassboost.tests.drawn import assert_same_trees, train

NAMES = ["age", "income", "debt"]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    y = X.sum(axis=1)
    X[rng.random(X.shape) < [0, 0.3, 0.3]] = np.nan
    return X, y


@pytest.mark.parametrize("method", ["exact", "hist"])
def test_missing_values_are_steered_feature_by_feature(table, method):
    data = glassboost.DMatrix(*table, feature_names=NAMES)
    booster = train(
        {"tree_method": method, "default_direction": {0: "right", "income": "left"}}, data
    )
    nodes = np.concatenate([tree.nodes[tree.left >= 0] for tree in booster.trees])
    went_left = [set(nodes["default_left"][nodes["feature"] == i].tolist()) for i in range(3)]
    assert went_left == [{False}, {True}, {False, True}]

    rows = np.where(np.random.default_rng(1).random((600, 3)) < 0.3, np.nan, table[0])
    loaded = xgboost.Booster(model_file=booster.save_raw())
    np.testing.assert_array_equal(loaded.inplace_predict(rows), booster.inplace_predict(rows))


@pytest.mark.parametrize("direction", ["learn", "left", "right"])
def test_steering_every_feature_alike_equals_xgboost(table, direction):
    params = {"tree_method": "exact", "nthread": 1, "default_direction": direction}
    steered = params | {"default_direction": dict.fromkeys(range(3), direction)}
    theirs = xgboost.train(params, xgboost.DMatrix(*table), 4)
    assert_same_trees(train(steered, glassboost.DMatrix(*table)), theirs)


@pytest.mark.parametrize(
    "directions",
    [
        {"wage": "left"},
        {3: "left"},
        {-1: "left"},
        {0.5: "left"},
        {0: "up"},
        {0: "left", "age": "right"},
    ],
)
def test_a_wrong_direction_or_feature_is_refused(table, directions):
    with pytest.raises(ValueError, match="default_direction"):
        train({"default_direction": directions}, glassboost.DMatrix(*table, feature_names=NAMES))
