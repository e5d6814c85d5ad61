"""The data and parameters that the engine is timed on. All data is seeded."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

Table = Callable[[np.random.Generator, int, int], Any]


def continuous(rng: np.random.Generator, rows: int, columns: int) -> Any:
    return rng.standard_normal((rows, columns), np.float32)


def few_values(rng: np.random.Generator, rows: int, columns: int) -> Any:
    return rng.integers(-4, 5, (rows, columns)).astype(np.float32)


def rounded(rng: np.random.Generator, rows: int, columns: int) -> Any:
    """About 600 distinct values a column."""
    return continuous(rng, rows, columns).round(2)


def one_hot(rng: np.random.Generator, rows: int, columns: int) -> Any:
    return np.eye(10, dtype=np.float32)[rng.integers(0, 10, (rows, columns // 10))].reshape(
        rows, -1
    )


def with_nan(rng: np.random.Generator, rows: int, columns: int) -> Any:
    return np.where(rng.random((rows, columns)) < 0.2, np.nan, continuous(rng, rows, columns))


def mixed(rng: np.random.Generator, rows: int, columns: int) -> Any:
    kinds = (continuous, few_values, rounded, with_nan)
    return np.hstack([kinds[i % 4](rng, rows, 1) for i in range(columns)])


def frame(rng: np.random.Generator, rows: int, columns: int) -> Any:
    return pd.DataFrame(mixed(rng, rows, columns)).add_prefix("x")


def scattered(rng: np.random.Generator, rows: int, columns: int) -> Any:
    """A sparse matrix with about 20 values a row."""
    return sparse.random(rows, columns, 20 / columns, "csr", np.float32, rng)


def word_counts(rng: np.random.Generator, rows: int, columns: int) -> Any:
    """A sparse matrix of small counts, in which a few columns are common and most are rare."""
    words = (columns ** rng.random(rows * 30)).astype(int) - 1
    return sparse.csr_matrix((np.ones(len(words), np.float32), (np.arange(rows).repeat(30), words)))


@dataclass(frozen=True)
class Data:
    name: str
    X: Any
    y: Any
    params: dict[str, Any]
    rounds: int
    estimator: bool = False


@dataclass(frozen=True)
class Shape:
    label: str
    table: Table
    rows: int
    columns: int
    rounds: int = 20
    params: dict[str, Any] = field(default_factory=dict)
    estimator: bool = False

    @property
    def name(self) -> str:
        return f"{self.rows:,} x {self.columns:,} {self.label}"

    def make(self) -> Data:
        rng = np.random.default_rng(0)
        X = self.table(rng, self.rows, self.columns)
        table = X[:, :40].toarray() if sparse.issparse(X) else np.asarray(X)[:, :40]
        # Column by column, so that making the labels sets no peak of memory.
        signal = sum(
            np.nan_to_num(x) * rng.normal() / (i + 1) ** 0.5 for i, x in enumerate(table.T)
        )
        first, second, third = np.nan_to_num(table[:, :3]).T
        signal += np.sin(2 * first) + second * third
        y = signal / signal.std() + 0.5 * rng.normal(size=self.rows)
        objective = self.params.get("objective", "")
        if objective.startswith(("binary", "multi", "count")):
            classes = self.params.get("num_class", 2 if objective.startswith("binary") else 6)
            y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
        return Data(self.name, X, y, self.params, self.rounds, self.estimator)


LOGISTIC = {"objective": "binary:logistic"}
CLASSES = {"objective": "multi:softprob", "num_class": 5}
SAMPLED = {"subsample": 0.7, "colsample_bytree": 0.8, "colsample_bylevel": 0.8}
CONSTRAINED = {
    "monotone_constraints": "(1,-1,0,1,-1)",
    "interaction_constraints": str([list(range(start, start + 12)) for start in (0, 9, 18)]),
}

TUNED = [
    Shape("continuous", continuous, 500, 20, 100),
    Shape("continuous", continuous, 20_000, 30),
    Shape("continuous", continuous, 200_000, 30, 10),
    Shape("continuous", continuous, 1_000_000, 30, 5),
    Shape("continuous", continuous, 50_000, 5, 40),
    Shape("continuous", continuous, 2_000, 1_000, 10),
    Shape("logistic", continuous, 20_000, 30, params=LOGISTIC),
    Shape("9 values", few_values, 20_000, 30, 40),
    Shape("600 values", rounded, 20_000, 30),
    Shape("one-hot", one_hot, 20_000, 100, params=LOGISTIC),
    Shape("sparse", scattered, 20_000, 1_000),
    Shape("word counts", word_counts, 30_000, 5_000, 20, LOGISTIC),
    Shape("9 values, sampled", few_values, 300_000, 12, 15, SAMPLED | LOGISTIC),
    Shape("20% NaN", with_nan, 20_000, 30),
    Shape("depth 3", continuous, 20_000, 30, 40, {"max_depth": 3}),
    Shape("depth 12", continuous, 20_000, 30, 10, {"max_depth": 12}),
    Shape("5 classes", mixed, 10_000, 20, 10, CLASSES),
    Shape("sampled", continuous, 20_000, 30, 30, SAMPLED),
    Shape("constrained", continuous, 20_000, 30, params=CONSTRAINED),
    Shape("pandas", frame, 20_000, 30),
    Shape("XGBRegressor", frame, 20_000, 30, estimator=True),
    Shape("XGBClassifier", mixed, 20_000, 30, params=LOGISTIC, estimator=True),
]

#: Run these to check a change, never to choose one.
HELD_OUT = [
    Shape("mixed, logistic", mixed, 1_500, 12, 100, LOGISTIC | {"max_depth": 4}),
    Shape("mixed, Poisson", mixed, 70_000, 16, 20, {"objective": "count:poisson", "max_depth": 8}),
    Shape("word counts, depth 8", word_counts, 12_000, 20_000, 25, {"max_depth": 8}),
    Shape("NaN, L1, gamma", with_nan, 8_000, 120, 15, {"alpha": 2, "gamma": 1, "eta": 0.1}),
    Shape("mixed, sampled", mixed, 400_000, 8, 10, {"subsample": 0.5, "max_depth": 5}),
    Shape("600 values, depth 9", rounded, 5_000, 50, 10, CLASSES | {"max_depth": 9}),
]

#: The models that are asked for predictions and explanations.
MODELS = [
    Shape("depth 6", continuous, 20_000, 30, 100),
    Shape("depth 10", continuous, 20_000, 30, 50, {"max_depth": 10}),
    Shape("depth 3, NaN", with_nan, 20_000, 30, 200, {"max_depth": 3}),
    Shape("5 classes, pandas", frame, 10_000, 20, 20, CLASSES),
    Shape("sparse", scattered, 20_000, 200, 50, LOGISTIC),
]

#: For peak memory.
LARGE = [
    Shape("continuous", continuous, 1_000_000, 30, 2),
    Shape("depth 12", continuous, 1_000_000, 30, 1, {"max_depth": 12}),
    Shape("sparse", scattered, 200_000, 100_000, 2),
]
