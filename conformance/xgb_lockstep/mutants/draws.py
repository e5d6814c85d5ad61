"""The rows and columns that xgboost samples on Linux, where it uses libstdc++."""

from collections.abc import Iterator

import numpy as np

from lockstep_spec import Array


def words(seed: int) -> Iterator[int]:
    """The 32-bit outputs of std::mt19937."""
    twister = np.random.RandomState(seed % 2**32)
    while True:
        yield from twister.randint(2**32, size=64, dtype=np.uint32).tolist()


def draw_rows(stream: Iterator[int], count: int, share: float) -> Array:
    coins = np.array([(next(stream) + next(stream) * 2**32) / 2**64 for _ in range(count)])
    return np.flatnonzero(coins < float(np.float32(share)))


def draw_columns(seed: int, count: int, share: float) -> list[int]:
    """std::shuffle, which gets two swaps out of one draw, and then the first of the columns."""
    stream, order = words(seed), list(range(count))
    partners = [] if count % 2 else [_below(stream, 2)]
    for position in range(len(partners) + 1, count, 2):
        partners += divmod(_below(stream, (position + 1) * (position + 2)), position + 2)
    for position, partner in enumerate(partners, start=1):
        order[position], order[partner] = order[partner], order[position]
    return sorted(order[: max(1, int(np.float32(share) * np.float32(count)))])


def _below(stream: Iterator[int], limit: int) -> int:
    """Lemire's multiply-and-reject."""
    draws = (divmod(word * limit, 2**32) for word in stream)
    return next(high for high, low in draws if low >= 2**32 % limit)
