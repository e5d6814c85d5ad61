"""Other samples of rows and columns than xgboost's that engines are known to draw."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from xgb_lockstep.diagnosis.cause import SUMS, Change, GrowthCause, World
from xgb_lockstep.referee.audit import Aspect
from xgb_lockstep.referee.ground import Features, Ground, Sample
from xgb_lockstep.referee.rules import Rules


def _resampled(id_: str, sentence: str, other: Callable[[Ground], Sample]) -> list[GrowthCause]:
    def taking(*fields: str) -> Change:
        def change(ground: Ground, rules: Rules) -> World | None:
            params = ground.gradients.case.full_params
            rates = {"rows": ["subsample"], "levels": ["colsample_bytree", "colsample_bylevel"]}
            if not all(min(float(params.get(n, 1)) for n in rates[part]) < 1 for part in fields):
                return None
            sample = replace(ground.sample, **{f: getattr(other(ground), f) for f in fields})
            return replace(ground, sample=sample), rules

        return change

    forms = (("rows", "levels"), ("rows",), ("levels",))
    return [GrowthCause(id_, sentence, SUMS, taking(*fields)) for fields in forms]


def _everything(ground: Ground) -> Sample:
    rows, columns = ground.features.X.shape
    return Sample(np.arange(rows), [np.arange(columns)])


def _unmapped(ground: Ground, rules: Rules) -> World | None:
    X, sampled = ground.features.X, ground.sample.features(0)
    if len(sampled) == X.shape[1] or len(ground.sample.levels) > 1:
        return None
    order = np.concatenate([sampled, np.arange(len(sampled), X.shape[1])])
    sample = Sample(ground.sample.rows, [np.arange(len(sampled))])
    return replace(ground, features=Features(X[:, order]), sample=sample), rules


UNMAPPED_COLUMNS = GrowthCause(
    "sampled-columns-not-mapped",
    "Features are numbered within the tree's sample of columns, and not mapped back to the data's.",
    tuple(Aspect),
    _unmapped,
)
SAMPLING_CAUSES = (
    *_resampled(
        "sample-reused",
        "The first tree's sample is used again; xgboost draws rows and columns anew for each tree.",
        lambda ground: ground.first_sample,
    ),
    *_resampled(
        "random-stream-of-another-release",
        "Rows are drawn as in another xgboost release: up to 3.2, each tree takes one more number "
        "from the random stream.",
        lambda ground: ground.sample_elsewhere(),
    ),
    *_resampled("sampling-ignored", "Rows or columns are not sampled at all.", _everything),
)
