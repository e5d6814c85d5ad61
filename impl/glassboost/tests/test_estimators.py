import numpy as np
import pytest
import xgboost
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import glassboost
from glassboost import XGBClassifier, XGBRegressor
from glassboost.tests.support import BINARY, CLASSES, RELEASE, X, Y, assert_same_bits

#: The checks that xgboost's own estimators fail, and ours with them.
EXCUSED = {
    "the classes must be 0, 1, 2 and so on": [
        *["classifiers_classes", "classifier_data_not_an_array", "estimators_dtypes"],
        *["fit2d_1sample", "fit2d_1feature", "sample_weights_shape", "sample_weights_not_an_array"],
        *["sample_weights_pandas_series", "sample_weights_not_overwritten"],
    ],
    "a row of weight 0 still places thresholds": [
        *["sample_weight_equivalence_on_dense_data", "sample_weight_equivalence_on_sparse_data"]
    ],
    "predictions have xgboost's number types": [
        *["regressor_multioutput", "classifiers_multilabel_output_format_predict"]
    ],
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["XGBRegressor", "XGBClassifier"])
def test_scikit_learns_checks_fail_only_where_xgboosts_do(kind):
    def failed(xgb):
        options = {"tree_method": "exact", "enable_categorical": False, "n_jobs": 1}
        results = check_estimator(getattr(xgb, kind)(n_estimators=10, **options), on_fail=None)
        assert len(results) > 40
        return {result["check_name"] for result in results if result["status"] == "failed"}

    excused = {f"check_{name}" for names in EXCUSED.values() for name in names}
    assert failed(glassboost) <= failed(xgboost) & excused


@pytest.mark.parametrize("label", [BINARY, CLASSES], ids=["two", "three"])
def test_a_classifier_saved_by_one_side_predicts_alike_on_the_other(label, tmp_path):
    ours = XGBClassifier(n_estimators=3, release=RELEASE).fit(X, label)
    ours.save_model(tmp_path / "ours.json")
    theirs, again = xgboost.XGBClassifier(), XGBClassifier(release=RELEASE)
    theirs.load_model(tmp_path / "ours.json")
    theirs.save_model(tmp_path / "theirs.ubj")
    again.load_model(tmp_path / "theirs.ubj")
    for other in (theirs, again):
        assert_same_bits(ours.predict_proba(X), other.predict_proba(X))
        assert_same_bits(ours.predict(X), other.predict(X))
    with pytest.raises(TypeError, match="holds a classifier"):
        XGBRegressor().load_model(tmp_path / "ours.json")


def test_aliases_survive_cloning_and_a_misspelt_name_is_refused():
    model = clone(XGBRegressor(eta=0.5, n_estimators=1))
    assert repr(model) == "XGBRegressor(objective='reg:squarederror', n_estimators=1, eta=0.5)"
    assert model.fit(X, Y).get_booster().params.learning_rate == 0.5
    with pytest.raises(ValueError, match="Did you mean 'max_depth'"):
        model.set_params(max_dept=2).fit(X, Y)


def test_validation_fraction_stops_early_on_rows_it_did_not_train_on():
    sizes = []

    def rows(y, predictions):
        sizes.append((len(y), y.sum()))
        return float(np.mean((y - predictions) ** 2))

    model = XGBClassifier(validation_fraction=0.25, early_stopping_rounds=3, eval_metric=rows)
    model.fit(X, np.arange(200) % 5 == 0, verbose=False)
    assert set(sizes) == {(50, 10)}
    assert model.get_booster().num_boosted_rounds() == model.best_iteration + 4
    assert model.get_booster().trees[0].cover[0] == pytest.approx(150 * 0.2 * 0.8)
    assert model.apply(X).size == 200 * (model.best_iteration + 1)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (XGBRegressor(validation_fraction=20), {}, "validation_fraction=20"),
        (XGBRegressor(validation_fraction=0), {}, "validation_fraction=0"),
        (XGBRegressor(), {"sample_weight_eval_set": [Y]}, "must match eval_set"),
        (XGBClassifier(), {}, r"classes 0 to 1, not \[1. 2.\]"),
    ],
)
def test_a_fit_that_cannot_work_is_refused(model, options, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, BINARY + 1, **options)
