"""What a leaf should output and what a split is worth (Chen and Guestrin 2016, section 2.2).

G and H are float64 sums of the rows' gradients and hessians. Each f32() is a rounding that xgboost
makes at that very place.
"""

from typing import Any, NamedTuple

import numpy as np

from glassboost.floats import EPSILON, Record, f32, f64
from glassboost.jit import formula

FLOAT32_STEP = np.finfo(np.float32).eps


class Rules(NamedTuple):
    """The parameters that the formulas need, and the release's variants of them."""

    lambda_: float
    alpha: float
    gamma: float
    eta: float
    min_child_weight: float
    max_delta_step: float
    monotone: bool
    classic_gain: bool
    relative_min_gain: bool
    bound_by_half_step: bool


@formula
def soft_threshold(grad: float, alpha: float) -> float:
    """G, moved towards 0 by the L1 penalty."""
    return grad - alpha if grad > alpha else grad + alpha if grad < -alpha else 0.0


@formula
def leaf_weight(grad: float, hess: float, node: Record, rules: Rules) -> Any:
    """The w that minimises G·w + ½(H + λ)·w² + α·|w| (eq. 5, with L1), within the node's bounds."""
    if hess <= 0 or (rules.classic_gain and hess < rules.min_child_weight):
        weight = 0.0
    else:
        weight = -soft_threshold(grad, rules.alpha) / (hess + rules.lambda_)
    if rules.max_delta_step != 0:
        weight = clip(weight, -rules.max_delta_step, rules.max_delta_step)
    return clip(f32(weight), node["lower"], node["upper"])


@formula
def clip(value: float, lower: float, upper: float) -> float:
    return lower if value < lower else upper if value > upper else value


@formula
def leaf_score(grad: float, hess: float, weight: float, rules: Rules) -> Any:
    """Twice the loss that a leaf of this weight saves. At the best weight, G²/(H + λ) (eq. 6)."""
    if hess <= 0:
        return f32(0)
    if not rules.classic_gain:
        curvature = (hess + rules.lambda_) * f64(weight * weight)
        return f32(-(2 * grad * f64(weight) + curvature + 2 * rules.alpha * f64(abs(weight))))
    if rules.max_delta_step == 0 and not rules.monotone:
        shrunk = soft_threshold(grad, rules.alpha)
        return f32(shrunk * shrunk) / f32(hess + rules.lambda_)
    return -(f32(2) * f32(grad) * weight + (f32(hess) + f32(rules.lambda_)) * (weight * weight))


@formula
def split_gain(
    left: tuple[float, float], right: tuple[float, float], node: Record, sign: int, rules: Rules
) -> Any:
    """The children's scores less the parent's (eq. 7, without its ½ and γ); −∞ if not allowed.

    `left` and `right` are (G, H), and `sign` is the feature's monotone constraint.
    """
    if not (heavy_enough(left[1], rules) and heavy_enough(right[1], rules)):
        return f32(-np.inf)
    left_weight = leaf_weight(left[0], left[1], node, rules)
    right_weight = leaf_weight(right[0], right[1], node, rules)
    if (sign > 0 and left_weight > right_weight) or (sign < 0 and left_weight < right_weight):
        return f32(-np.inf)
    left_score = leaf_score(left[0], left[1], left_weight, rules)
    right_score = leaf_score(right[0], right[1], right_weight, rules)
    return left_score + right_score - node["score"]


@formula
def heavy_enough(hess: float, rules: Rules) -> bool:
    return hess >= rules.min_child_weight and (hess > 0 or rules.classic_gain)


@formula
def worth_splitting(gain: float, parent_score: float, rules: Rules) -> Any:
    """Whether the gain stands out from rounding noise. γ has its say later, in pruning."""
    return gain > (FLOAT32_STEP * abs(parent_score) if rules.relative_min_gain else EPSILON)


@formula
def monotone_bound(left_weight: float, right_weight: float, rules: Rules) -> Any:
    """The weight that no leaf on either side of a monotone split may cross."""
    if rules.bound_by_half_step:
        return left_weight + f32(0.5) * (right_weight - left_weight)
    return (left_weight + right_weight) / f32(2)
