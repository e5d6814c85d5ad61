"""Whichever xgboost this interpreter has, as a candidate. Like the host, it stands alone."""

from __future__ import annotations

from typing import Any

import xgboost as xgb


class Model:
    def __init__(self, booster: xgb.Booster, missing: float) -> None:
        self.booster, self.missing = booster, missing

    def _predict(self, X: Any, **how: Any) -> Any:
        return self.booster.predict(xgb.DMatrix(X, missing=self.missing), **how)

    def predict_margin(self, X: Any) -> Any:
        return self._predict(X, output_margin=True)

    def predict(self, X: Any) -> Any:
        return self._predict(X)

    def shap_values(self, X: Any) -> Any:
        return self._predict(X, pred_contribs=True)

    def xgboost_json(self) -> bytearray:
        return self.booster.save_raw("json")


def train(
    params: dict[str, Any],
    X: Any,
    y: Any,
    weight: Any,
    rounds: int,
    base_margin: Any = None,
    missing: float = float("nan"),
    sparse: bool = False,
) -> Model:
    data = xgb.DMatrix(X, label=y, weight=weight, base_margin=base_margin, missing=missing)
    return Model(xgb.train({**params, "nthread": 1}, data, rounds), missing)


vars(train).update(shares_random_stream=True)
