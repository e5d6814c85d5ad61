"""Saves the models that docs/findings.md checks ports on: python examples/sample_models.py DIR"""

import sys
from pathlib import Path

import numpy as np
import xgboost
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)


def save(name, X, y, **params):
    model = xgboost.train({"max_depth": 3, "nthread": 1} | params, xgboost.DMatrix(X, y), 20)
    model.save_model(folder / f"{name}.json")


X, y = load_diabetes(return_X_y=True)
np.savetxt(folder / "diabetes.csv", X, delimiter=",", fmt="%.17g")
save("regression", X, y)
save("shares", X, y / 400, objective="reg:logistic")
save("counts", X, y, objective="count:poisson")
save("targets", X, np.column_stack([y, -np.sqrt(y)]))
save("binary", *load_breast_cancer(return_X_y=True), objective="binary:logistic")
save("classes", *load_wine(return_X_y=True), objective="multi:softprob", num_class=3)

stopped = xgboost.XGBRegressor(early_stopping_rounds=5, max_depth=3, n_jobs=1)
stopped.fit(X[:300], y[:300], eval_set=[(X[300:], y[300:])], verbose=False)
stopped.save_model(folder / "stopped.json")
