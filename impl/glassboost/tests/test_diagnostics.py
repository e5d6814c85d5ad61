import numpy as np
import pytest
from scipy import sparse
from scipy.stats import ks_2samp

import glassboost
from glassboost import diagnostics
from glassboost.tests.support import X, Y, trained


def test_overfitting_is_noticed():
    history = {"fit": {"rmse": [5, 4, 3, 2, 1]}, "check": {"rmse": [6, 5, 5, 6, 7]}}
    health = diagnostics.training_health(history, early_stopping_rounds=3)
    assert health == ("rmse", 1, 5, 3, True, [1, 1, 2, 4, 6], True, True)


def test_running_out_of_rounds_is_not_stopping_early():
    history = {"fit": {"auc": [0.75, 0.875]}, "check": {"auc": [0.5, 0.75]}}
    health = diagnostics.training_health(history, early_stopping_rounds=3)
    assert health == ("auc", 1, 0.75, 0, False, [0.25, 0.125], False, False)
    with pytest.raises(ValueError, match="train with evals"):
        diagnostics.training_health({})


def test_flat_rows_are_the_sure_ones_whatever_their_weight():
    data = glassboost.DMatrix(np.zeros((4, 1)), [0, 0, 1, 1], weight=[1, 1e-9, 1, 1e3])
    data.set_base_margin([-9, 0, 0, 9])
    booster = glassboost.train({"objective": "binary:logistic"}, data, 1)
    found = diagnostics.hessians(booster, data, round=0)
    assert found.flat_rows.tolist() == [0, 3]
    assert found.percentiles[100] == 0.25


@pytest.mark.parametrize("form", [np.array, lambda rows: sparse.csr_array(np.nan_to_num(rows))])
def test_missingness_that_carries_the_label_comes_first(form):
    rows = np.column_stack([X[:, 0], np.where(Y > 1, np.nan, 1), Y, np.nan * Y])
    telling, random = diagnostics.missingness(glassboost.DMatrix(form(rows), Y))
    assert telling[:4] == (1, "f1", np.mean(Y > 1), 1)
    assert telling.p_value < 1e-9
    assert random.p_value > 0.01
    gaps = np.isnan(X[:, 0])
    assert random.statistic == pytest.approx(ks_2samp(Y[gaps], Y[~gaps]).statistic)


def test_the_ends_of_gammas_range_prune_a_little_and_a_lot():
    def splits(**params):
        return sum(trained(**params)[0].get_score().values())

    ranges = diagnostics.search_ranges(trained()[0])
    low, high = ranges["gamma"]
    assert splits() >= splits(gamma=low) > 0.7 * splits() > splits(gamma=high) > 0
    assert 0 < ranges["reg_lambda"][0] < 1 < ranges["reg_lambda"][1] < 200
    assert diagnostics.search_ranges(trained(gamma=1e9)[0]) == {}
