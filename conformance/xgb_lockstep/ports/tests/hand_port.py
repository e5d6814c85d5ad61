"""A port written from the JSON format. A file beside the model lists the mistakes to make."""

import json
from functools import reduce
from pathlib import Path

import numpy as np

SUMS = {
    "in order": lambda terms: reduce(np.add, terms),
    "intercept last": lambda terms: reduce(np.add, terms[1:]) + terms[0],
    "reversed": lambda terms: reduce(np.add, terms[::-1]),
    "pairwise": lambda terms: np.ascontiguousarray(terms.T).sum(axis=1),
    "two threads": lambda terms: reduce(np.add, terms[::2]) + reduce(np.add, terms[1::2]),
    "last two swapped": lambda terms: reduce(np.add, terms[:-2]) + terms[-1] + terms[-2],
}


def sigmoid(margins):
    return 1 / (1 + np.exp(-margins))


class Port:
    def __init__(self, path, rounds, missing=np.nan):
        self.how = how = json.loads(Path(path).with_suffix(".how").read_text())
        learner = json.loads(Path(path).read_bytes())["learner"]
        model = learner["gradient_booster"]["model"]
        self.objective, self.dtype = learner["objective"]["name"], how.get("dtype", "float32")
        count = model["iteration_indptr"][how.get("rounds", rounds)]
        self.trees, self.outputs = model["trees"][:count], model["tree_info"][:count]
        self.missing = how.get("missing", missing)
        base = np.array(json.loads(learner["learner_model_param"]["base_score"]))
        base[:] = base[0] if how.get("first_base") else how.get("base", base)
        if not how.get("base_as_margin"):
            base = np.log(base / (1 - base)) if "logistic" in self.objective else base
            base = np.log(base) if "poisson" in self.objective else base
        self.intercept = base
        for tree, name, node, factor, addend in how.get("edits", ()):
            values = self.trees[tree][name]
            values[node] = type(values[node])(values[node] * factor + addend)
        for method in {"predict_margin", "predict"} - {*how.get("offers", ["predict_margin"])}:
            setattr(self, method, None)

    def leaves(self, tree, X):
        how, nodes = self.how, np.zeros(len(X), int)
        left, feature, default_left, conditions = (
            np.array(tree[name])
            for name in ("left_children", "split_indices", "default_left", "split_conditions")
        )
        precision = how.get("compare", "float32")
        thresholds = np.array([float(f"{c:{how.get('digits', '')}}") for c in conditions.tolist()])
        while (left[nodes] >= 0).any():
            x = X[np.arange(len(X)), feature[nodes] * (left[nodes] >= 0)].astype(precision)
            threshold = thresholds[nodes].astype(precision)
            below = x <= threshold if how.get("inclusive") else x < threshold
            absent = np.isnan(x) | (x == self.missing)
            goes_left = np.where(absent, how.get("nan_left", default_left[nodes] == 1), below)
            nodes = np.where(left[nodes] < 0, nodes, left[nodes] + ~goes_left)
        return conditions[nodes]

    def margins(self, X):
        X = np.nan_to_num(X) if self.how.get("impute") else X
        terms = [[np.full(len(X), start)] for start in self.intercept]
        for index, (tree, output) in enumerate(zip(self.trees, self.outputs, strict=True)):
            block = index * len(terms) // len(self.trees)
            terms[block if self.how.get("blocks") else output].append(self.leaves(tree, X))
        add = SUMS[self.how.get("sum", "in order")]
        margins = np.column_stack([add(np.array(own, self.dtype)) for own in terms])
        return margins + 0 * X[:, :1] if self.how.get("propagate") else margins

    def predict_margin(self, X):
        return sigmoid(self.margins(X)) if self.how.get("linked_margin") else self.margins(X)

    def predict(self, X):
        margins = self.margins(X)
        exp, p = np.exp(margins.clip(max=80)), sigmoid(margins)
        return {
            "margins": margins,
            "exp": exp,
            "sigmoid": p,
            "class 0": 1 - p,
            "both classes": np.column_stack([1 - p, p]),
            "softmax": exp / exp.sum(axis=1, keepdims=True),
            "sorted": np.sort(margins),
            "zero": np.zeros(len(X)),
            "labels": margins.argmax(axis=1) if margins.shape[1] > 1 else margins[:, 0] > 0,
        }[self.how["predict"]]


def tolerant(path, rounds):
    return Port(path, rounds)


tolerant.conventions = ["float64-comparison"]
tolerant.unsupported = ["nan"]
