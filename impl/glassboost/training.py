"""The training loop."""

from glassboost.booster import Booster
from glassboost.dmatrix import DMatrix
from glassboost.learner import CustomObjective
from glassboost.params import UserParams


def train(
    params: UserParams,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    *,
    obj: CustomObjective | None = None,
) -> Booster:
    booster = Booster(params, [dtrain])
    for iteration in range(num_boost_round):
        booster.update(dtrain, iteration, obj)
    return booster.reset()
