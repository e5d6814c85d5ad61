"""Covers the callbacks too."""

import pytest
import xgboost

import glassboost
from glassboost.callback import EarlyStopping, TrainingCallback
from glassboost.tests.support import X, Y, assert_same_bits, params_for, trained


def watched(xgb, **options):
    fit, check, history = xgb.DMatrix(X[::2], Y[::2]), xgb.DMatrix(X[1::2], Y[1::2]), {}
    evals = [(fit, "fit"), (check, "check")]
    return xgb.train(
        params_for(xgb), fit, 60, evals=evals, evals_result=history, **options
    ), history


def test_early_stopping_ends_where_xgboosts_does_and_prints_the_same(capsys):
    def run(xgb):
        booster, history = watched(xgb, early_stopping_rounds=4, verbose_eval=3)
        return booster.attributes(), booster.num_boosted_rounds(), history, capsys.readouterr().out

    ours = run(glassboost)
    assert ours == run(xgboost)
    assert ours[1] == int(ours[0]["best_iteration"]) + 5 < 60


def test_save_best_drops_the_later_rounds():
    booster, history = watched(glassboost, callbacks=[EarlyStopping(rounds=4, save_best=True)])
    assert booster.num_boosted_rounds() == booster.best_iteration + 1
    assert booster.best_score == min(history["check"]["rmse"])


def test_a_callback_serves_a_second_run():
    callbacks = [EarlyStopping(rounds=2)]
    assert (
        watched(glassboost, callbacks=callbacks)[1] == watched(glassboost, callbacks=callbacks)[1]
    )


def test_a_callback_can_stop_training():
    class Three(TrainingCallback):
        def before_iteration(self, model, epoch, evals_log):
            return epoch == 3

    assert watched(glassboost, callbacks=[Three()])[0].num_boosted_rounds() == 3


def test_going_on_equals_training_at_once_and_leaves_the_first_model_alone():
    first, data = trained(rounds=2, subsample=0.7)
    second = glassboost.train({}, data, 3, xgb_model=first)
    assert_same_bits(second.predict(data), trained(rounds=5, subsample=0.7)[0].predict(data))
    assert first.num_boosted_rounds() == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"callbacks": [EarlyStopping(rounds=2, metric_name="mae")]}, "named 'mae'"),
        ({"early_stopping_rounds": -1}, "negative"),
        ({"custom_metric": lambda p, data: ("rmse", 0.0)}, "distinct names"),
    ],
)
def test_a_watch_that_cannot_work_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        watched(glassboost, **options)


def test_early_stopping_needs_evals():
    with pytest.raises(ValueError, match="validation set"):
        glassboost.train({}, glassboost.DMatrix(X, Y), early_stopping_rounds=2)
