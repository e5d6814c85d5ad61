"""Seeded random training problems with awkward columns, and a comparison of the trees."""

import json

import numpy as np
import xgboost
from scipy import sparse

import glassboost

RELEASE = ".".join(xgboost.__version__.split(".")[:2])

COLUMNS = [
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.normal(size=n).round(1),
    lambda rng, n: rng.integers(-2, 3, n),
    lambda rng, n: rng.random(n) < 0.1,
    lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.2),
    lambda rng, n: np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n)),
    lambda rng, n: np.where(rng.random(n) < 0.5, np.nan, 1.0),
    lambda rng, n: np.full(n, rng.choice([np.nan, 7.0])),
]
CHOICES = {
    "max_depth": [1, 3, 9],
    "eta": [0.05, 1],
    "lambda": [0, 0.01, 30],
    "alpha": [0.1, 5],
    "gamma": [0.1, 3],
    "min_child_weight": [0, 0.1, 20],
    "max_delta_step": [0.05, 0.7],
    "subsample": [0.3, 0.8],
    "colsample_bytree": [0.7],
    "colsample_bylevel": [0.6],
    "num_parallel_tree": [2],
    "monotone_constraints": ["(1,-1,0)", "(0,0,0)", "(-1,-1,1)"],
    "interaction_constraints": ["[[0,1],[1,2,3]]"],
}


def draw(seed, rows, **more_choices):
    """Features, what else a DMatrix takes, and parameters."""
    rng = np.random.default_rng(seed)
    kinds = rng.integers(0, rng.choice([5, len(COLUMNS)]), rng.integers(4, 10))
    X = np.column_stack([COLUMNS[kind](rng, rows) for kind in kinds]).astype(np.float32)
    X[:, -1] = -X[:, 0] if rng.random() < 0.3 else X[:, -1]
    y = np.nan_to_num(X, nan=2) @ rng.normal(size=X.shape[1]) * rng.choice([0, 0.2, 1])
    y += rng.standard_t(3, rows)
    choices = (CHOICES | more_choices).items()
    params = {name: rng.choice(values).item() for name, values in choices if rng.random() < 0.3}
    params |= {"seed": seed, "nthread": 1}
    if rng.random() < 0.3:
        y, params["objective"] = y > np.median(y), "binary:logistic"
    elif rng.random() < 0.3:
        y, params["objective"], params["num_class"] = y.argsort() % 3, "multi:softprob", 3
    elif rng.random() < 0.4:  # sums whose last bits depend on their order
        y[rng.integers(0, rows, 2)] = rng.choice([1e3, 1e12]) * np.array([1, -1])
        params["base_score"] = 0.5
    else:
        y *= rng.choice([1e-22, 1e-4, 1, 1, 1e17])
    weight = rng.exponential(size=rows) * (rng.random(rows) < 0.9) if rng.random() < 0.3 else None
    if rng.random() < 0.2:
        X = sparse.csr_matrix(np.nan_to_num(X))
    return X, {"label": y, "weight": weight}, params


def train(params, data, rounds=4, **how):
    booster = glassboost.Booster(params | {"release": RELEASE}, [data], **how)
    for iteration in range(rounds):
        booster.update(data, iteration)
    return booster


def assert_same_trees(ours, theirs):
    fields = ("left_children", "split_indices", "default_left", "split_conditions")
    models = [json.loads(booster.save_raw("json")) for booster in (ours, theirs)]
    trees = [model["learner"]["gradient_booster"]["model"]["trees"] for model in models]
    for number, (our, their) in enumerate(zip(*trees, strict=True)):
        for field in (*fields, "sum_hessian", "loss_changes"):
            np.testing.assert_array_equal(
                np.float32(our[field]), np.float32(their[field]), f"{field} of tree {number}"
            )
