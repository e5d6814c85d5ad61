"""A right engine for one small case. The case's seed picks a way for it to go wrong."""

import ctypes
import os
import sys
import time
from types import SimpleNamespace

import numpy as np

X, Y = np.array([[0.0], [1.0]]), np.array([-1.0, 1.0])
PARAMS = {"base_score": 0.0, "eta": 1.0, "max_depth": 1}
SPLIT = {"feature": 0, "threshold": 0.5, "missing_left": True}
TREE = SPLIT | {"left": {"leaf": -0.5}, "right": {"leaf": 0.5}}


def margins(X):
    return np.where(X[:, 0].astype(np.float32) >= 0.5, 0.5, -0.5)


def model(**methods):
    return SimpleNamespace(**{"predict_margin": margins} | methods)


def chatters():
    print('{"ok": "not a reply"}')
    os.write(1, b"\xff straight to the descriptor\n")
    assert not sys.stdin.read()
    return model()


def floods():
    while True:
        print("flood " * 10_000)


def dies_and_leaves_a_child():
    if os.fork() == 0:
        time.sleep(5)
    os._exit(4)


def declines():
    raise NotImplementedError("no stumps today")


def looping_tree():
    arrays = dict.fromkeys(["split_indices", "split_conditions", "default_left"], (0, 0, 0))
    return [arrays | {"left_children": [1, 0, -1], "right_children": [2, 2, -1]}]


WAYS = {
    "right": model,
    "chatters": chatters,
    "declines": declines,
    "raises": lambda: 1 / 0,
    "exits": lambda: sys.exit(0),
    "crashes": lambda: ctypes.string_at(0),
    "leaves a child": dies_and_leaves_a_child,
    "hangs": lambda: time.sleep(600),
    "floods": floods,
    "no model": lambda: None,
    "no method": object,
    "one margin": lambda: model(predict_margin=lambda X: 0.5),
    "a row short": lambda: model(predict_margin=lambda X: margins(X)[1:]),
    "two columns": lambda: model(predict_margin=lambda X: np.zeros((len(X), 2))),
    "None": lambda: model(predict_margin=lambda X: None),
    "words": lambda: model(predict_margin=lambda X: [str(m) for m in margins(X)]),
    "objects": lambda: model(predict_margin=lambda X: object()),
    "NaN": lambda: model(predict_margin=lambda X: margins(X) * np.nan),
    "flat SHAP": lambda: model(shap_values=margins),
    "one gradient": lambda: model(gradients=lambda margins: [margins]),
    "no JSON": lambda: model(xgboost_json=lambda: "booster[0]:"),
    "half a node": lambda: model(trees=lambda: [SPLIT]),
    "a loop": lambda: model(trees=looping_tree),
    "feature 9": lambda: model(trees=lambda: [TREE | {"feature": 9}]),
    "no trees": lambda: model(trees=list),
    "trees": lambda: model(trees=lambda: [TREE]),
    "upper": lambda: model(
        predict_margin=lambda X: np.where(X[:, 0].astype(np.float32) >= 1, 0.5, -0.5),
        trees=lambda: [TREE | {"threshold": 1.0}],
    ),
    "upper, no trees": lambda: model(
        predict_margin=lambda X: np.where(X[:, 0].astype(np.float32) >= 1, 0.5, -0.5)
    ),
}


def train(params, X, y, weight, rounds):
    way = list(WAYS)[params["seed"]]
    print(f"about to be {way}")
    return WAYS[way]()


def declaring(params, X, y, weight, rounds):
    return train(params, X, y, weight, rounds)


declaring.unsupported = {"reg_alpha", "binary:logistic", "weight", "nan"}
declaring.conventions = ["threshold-at-upper-value"]
declaring.shares_random_stream = False


def telling(params, X, y, weight, rounds, release, base_margin=None, missing=None, sparse=False):
    dense = X.toarray() if sparse else X
    raise NotImplementedError(f"{release} {base_margin} {missing} {type(X).__name__} {dense[:, 0]}")
