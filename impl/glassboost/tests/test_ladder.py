import numpy as np
import pytest
from sklearn import ensemble
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

from glassboost import GradientBoostingRegressor, RegressionTree
from glassboost.tests.support import COMPLETE, WEIGHT, X, Y

OTHERS = np.vstack([X[::-1, ::-1], COMPLETE.round(1)])


@pytest.mark.parametrize(
    ("params", "rows", "weight"),
    [
        ({"max_depth": 3}, COMPLETE, None),
        ({"min_samples_leaf": 9}, X, None),
        ({"min_samples_leaf": 0.05, "min_samples_split": 50}, COMPLETE.round(1) * 2, None),
        ({"min_weight_fraction_leaf": 0.06}, X, WEIGHT * (Y < 2)),
        ({"min_impurity_decrease": 0.02, "min_samples_leaf": 8}, COMPLETE, None),
    ],
)
def test_the_tree_is_scikit_learns(params, rows, weight):
    ours = RegressionTree(**params).fit(rows, Y, weight)
    theirs = DecisionTreeRegressor(random_state=0, **params).fit(rows, Y, weight)
    assert len(ours.trees_[0].nodes) == theirs.tree_.node_count
    np.testing.assert_allclose(ours.predict(OTHERS), theirs.predict(OTHERS), rtol=1e-7)


def test_boosting_is_scikit_learns():
    params = {"n_estimators": 20, "min_samples_leaf": 10, "learning_rate": 0.3}
    ours = GradientBoostingRegressor(**params).fit(COMPLETE, Y)
    theirs = ensemble.GradientBoostingRegressor(random_state=0, **params).fit(COMPLETE, Y)
    np.testing.assert_allclose(ours.predict(OTHERS[200:]), theirs.predict(OTHERS[200:]), atol=2e-6)


def test_a_full_tree_recalls_targets_of_any_size():
    y = np.exp(5 * Y) + 1
    np.testing.assert_allclose(RegressionTree().fit(COMPLETE, y).predict(COMPLETE), y, rtol=1e-7)


def test_huge_values_and_missing_ones_are_parted():
    rows = [[2e38], [3e38], [np.nan]]
    assert RegressionTree().fit(rows, [0, 1, 9]).predict(rows).tolist() == [0, 1, 9]


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks_pass():
    results = check_estimator(GradientBoostingRegressor(n_estimators=3, learning_rate=1))
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize(
    "params",
    [{"max_depth": 0}, {"min_samples_leaf": 2}, {"loss": "huber"}, {"n_estimators": 0}],
    ids=str,
)
def test_what_is_not_supported_is_refused_by_name(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        GradientBoostingRegressor(**params).fit(X, Y, WEIGHT)
