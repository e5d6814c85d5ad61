"""Spares the exact search most of its walks, by proving that they would find nothing better.

The histograms say for each bin what its positive g, its negative g and its h add up to. Whatever
the order of its rows, a candidate inside the bin has its (G, H) inside a box that these give. The
children's scores are convex in (G, H), so no candidate beats the best of the box's corners. A node
is walked only along those features that have a box above its best gain.

That gain is not known yet, so it is guessed from the bins' edges, and the walk starts with the
guess as the gain to beat. Should nothing beat it, the node is walked again in full. The screen thus
decides only how long a search takes, never what it finds.
"""

from typing import NamedTuple

import numpy as np

from glassboost.bins import group_values
from glassboost.columns import Columns
from glassboost.floats import Array, Record, f32, u64
from glassboost.gain import Rules, Sums, clip, soft_threshold
from glassboost.histograms import Band, Histograms, bin_sums, count_sheets, fill
from glassboost.jit import formula, kernel
from glassboost.level import Sample
from glassboost.rows import Rows
from glassboost.splitting import ROUNDING, UNDERFLOW, Features, consider, may_beat_best, set_best
from glassboost.tree import NOTHING

#: A feature with n values gets this many times √n bins: a box then is about as wide as the noise.
BINS_PER_ROOT = 1.0
MOST_BINS = 512
#: A level is screened if it has this many values to walk for each bin to look at.
VALUES_PER_BIN = 2
LEAST_VALUES = 30_000  # with fewer, the calls cost more than the walk
MOST_BYTES = 2**26  # of histograms


class Boxes(NamedTuple):
    starts: Array  # of each feature's bins
    mixed: Array  # 1 if a bin has several distinct values, and so candidates inside it; else 0
    error: Sums  # more than any G or H here can differ from the walk's, whose order is another


class Screen:
    def __init__(self, rows: Rows, columns: Columns, nthread: int) -> None:
        lengths = np.diff(columns.starts)
        limits = np.minimum(BINS_PER_ROOT * np.sqrt(lengths), MOST_BINS).astype(np.int64)
        starts, least, greatest = group_values(columns, limits, fine_tails=True)
        self._boxes = Boxes(starts, (least != greatest).astype(np.float64), (0.0, 0.0))
        self._histograms = Histograms(rows, columns, starts, least, 2, nthread)
        self._per_row = len(columns.values) / max(rows.height, 1) / rows.width

    def start(self, sample: Sample, features: Features, rules: Rules) -> None:
        self._features, self._rules = features, rules
        # Each of the few sums of n terms that lie between the two errs by at most n·2⁻⁵³·Σ|term|.
        share = (len(sample.order) + 1) * 2.0**-48
        grad, hess = _add_up_sizes(sample)
        self._sample, self._in_step = sample, bool(np.isfinite(grad + hess))
        self._boxes = self._boxes._replace(error=(share * grad + UNDERFLOW**0.5, share * hess))

    def pays(self, level: Array, candidates: Array) -> bool:
        """Whether to screen this level. Once one is not, those below lack their parents' sheets."""
        if self._in_step:
            values = int((level["stop"] - level["start"]).sum()) * self._per_row * len(candidates)
            self._in_step = (
                values >= LEAST_VALUES + VALUES_PER_BIN * len(level) * len(self._boxes.mixed)
                and count_sheets(level) * self._histograms.sheets[0].nbytes <= MOST_BYTES
            )
        return self._in_step

    def narrow(self, level: Array, candidates: Array, allowed: Array) -> tuple[Array, Array]:
        """The level with its guesses, and for each slot and feature whether to walk."""
        hopeful = np.zeros((len(level), len(self._features.signs)), bool)
        hopeful[:, candidates] = allowed[:, candidates] if len(allowed) else True
        known = hopeful, self._boxes, self._features, self._rules

        def guess(own: Array, band: Band) -> None:
            _guess(own, self._sample, band, self._histograms.sheets, *known)

        level = self._histograms.search(level, guess)
        _rule_out(level, self._histograms.sheets, *known)
        return level, hopeful


@kernel
def _add_up_sizes(sample: Sample) -> Sums:
    grad = hess = 0.0
    for row in sample.order:
        grad, hess = grad + abs(sample.gradients[row, 0]), hess + abs(sample.gradients[row, 1])
    return grad, hess


@kernel
def _guess(
    level: Array,
    sample: Sample,
    band: Band,
    sheets: Array,
    hopeful: Array,
    boxes: Boxes,
    features: Features,
    rules: Rules,
) -> None:
    for slot, node in enumerate(level):
        if slot % 2 == 0:
            fill(sheets, level, slot, sample, band)
        for feature in range(band.first, band.stop):
            if hopeful[slot, feature]:
                sheet = sheets[node["sheet"]]
                hopeful[slot, feature] = _scan(node, sheet, feature, True, boxes, features, rules)


@kernel
def _rule_out(
    level: Array, sheets: Array, hopeful: Array, boxes: Boxes, features: Features, rules: Rules
) -> None:
    """Look again, and closely, at what seemed hopeful before the best guess was known."""
    for slot, node in enumerate(level):
        # The guess is lowered to what the same candidate beats, whichever way its sums round.
        set_best(node, f32(max(node["bar"] - node["score"], 0.0)), NOTHING, rules)
        for feature in range(hopeful.shape[1]):
            if hopeful[slot, feature]:
                sheet = sheets[node["sheet"]]
                hopeful[slot, feature] = _scan(node, sheet, feature, False, boxes, features, rules)


@kernel
def take_back_guesses(level: Array, misled: Array, rules: Rules) -> bool:
    """Mark the nodes whose guess nothing has beaten, and say whether there are any."""
    some = False
    for slot, node in enumerate(level):
        misled[slot, 0] = node["feature"] == NOTHING and node["gain"] > 0
        if misled[slot, 0]:
            set_best(node, f32(0), NOTHING, rules)
            some = True
    return some


@formula
def _scan(
    node: Record,
    sheet: Array,
    feature: int,
    guessing: bool,
    boxes: Boxes,
    features: Features,
    rules: Rules,
) -> bool:
    """Whether any of the feature's boxes may hold a candidate that beats the node's best."""
    start, stop = boxes.starts[feature], boxes.starts[feature + 1]
    hopeful, (grad_error, hess_error) = False, boxes.error
    # With a = H₁ + λ, b = H₂ + λ and μ = G/(a + b), the children's scores add up to at most
    # μ·G + (G₁ − μ·a)²·(a + b)/(a·b). That gives a quick test for a whole box.
    span = node["hess"] + 2 * rules.lambda_
    mean = node["grad"] / span
    hess_error += span * 2.0**-50
    grad_error += abs(mean) * hess_error
    for descending in (False, True):
        if not features.passes[feature, int(descending)]:
            continue
        first, step = (stop - 1, -1) if descending else (start, 1)
        grad, hess = 0.0, 0.0
        excess = (node["bar"] - mean * node["grad"]) / span
        for i in range(stop - start):
            at = first + step * i
            gains, losses = bin_sums(sheet, 0, at), bin_sums(sheet, 1, at)
            grad, hess = grad + (gains[0] + losses[0]), hess + (gains[1] + losses[1])
            mixed = boxes.mixed[u64(at)]
            rise, fall = mixed * gains[0], mixed * losses[0]
            back = mixed * (gains[1] + losses[1])
            offset = grad - mean * (hess + rules.lambda_)
            middle = offset - 0.5 * (rise + fall - mean * back)
            reach = abs(middle) + 0.5 * (rise - fall + abs(mean) * back) + grad_error
            low = max(hess - back - hess_error, rules.min_child_weight)
            high = min(hess + hess_error, node["hess"] - rules.min_child_weight + hess_error)
            product = (low + rules.lambda_) * (node["hess"] - high + rules.lambda_)
            if (reach * reach <= excess * product) | (low > high):
                continue
            if guessing:
                hopeful = True
                if may_beat_best((grad, hess), node, rules):
                    way = feature, features.signs[feature], descending
                    consider((grad, hess), f32(0), node, way, rules)
                    excess = (node["bar"] - mean * node["grad"]) / span
            else:
                grads = grad - rise - grad_error, grad - fall + grad_error
                if _corner_may_win(grads, (low, high), node, rules):
                    return True
    return hopeful


@formula
def _corner_may_win(grads: Sums, hessians: Sums, node: Record, rules: Rules) -> bool:
    for hess in hessians:
        rest = node["hess"] - hess
        if min(hess, rest) <= 0:
            return True
        for grad in grads:
            scores = _most(grad, hess, node, rules) + _most(node["grad"] - grad, rest, node, rules)
            if not scores <= node["bar"]:
                return True
    return False


@formula
def _most(grad: float, hess: float, node: Record, rules: Rules) -> float:
    """More than `leaf_score` gives for any weight allowed, however it rounds; and convex."""
    clipped = rules.max_delta_step != 0 or rules.monotone
    alpha = 0.0 if rules.classic_gain and clipped else rules.alpha
    alpha -= ROUNDING * (alpha + abs(grad))
    curvature = (hess + rules.lambda_) * (1 - ROUNDING)
    step = rules.max_delta_step if rules.max_delta_step != 0 else np.inf
    free = -soft_threshold(grad, alpha) / curvature
    weight = clip(clip(free, -step, step), node["lower"], node["upper"])
    score = -(2 * grad * weight + curvature * weight * weight + 2 * alpha * abs(weight))
    return score + UNDERFLOW / curvature
