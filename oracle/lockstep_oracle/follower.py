"""A second booster that grows each round from gradients that it is given."""

from concurrent.futures import ThreadPoolExecutor

import xgboost as xgb

from lockstep_oracle.handover import refusals, training_matrix, training_params
from lockstep_oracle.models import read_trees
from lockstep_spec import Array, Case, Tree


class Follower:
    """Lives on a thread of its own.

    In xgboost 3.2 all boosters of a thread share one random stream, and making any of them
    reseeds it.
    """

    def __init__(self, case: Case) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._data = training_matrix(case)
        self._booster = xgb.Booster(training_params(case), [self._data])
        self._rounds = 0

    def grow(self, round_: int, grad: Array, hess: Array) -> list[Tree]:
        self._thread.submit(self._boost, round_, grad, hess).result()
        with refusals():
            return read_trees(self._booster[round_ : round_ + 1], grad.shape[1])

    def _boost(self, round_: int, grad: Array, hess: Array) -> None:
        with refusals():
            # The rounds that were skipped must still take their share of the random stream.
            for skipped in range(self._rounds, round_):
                self._booster.update(self._data, skipped)
            self._booster.boost(self._data, round_, grad=grad, hess=hess)
        self._rounds = round_ + 1
