"""Looks for the fewest causes under which the candidate's trees are all rightly grown."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from xgb_lockstep.diagnosis.cause import GrowthCause
from xgb_lockstep.diagnosis.exhibit import Exhibit, Explanation
from xgb_lockstep.diagnosis.growth_causes import GROWTH_CAUSES, LEAF, SUMS, editing, penalty
from xgb_lockstep.referee.audit import Aspect

MOST_CAUSES_PER_ASPECT = 2
RIVALS_KEPT = 8


def explain(
    exhibits: Sequence[Exhibit],
    known: Explanation = (),
    suspects: Sequence[GrowthCause] = GROWTH_CAUSES,
) -> list[Explanation]:
    """The explanations that do equally well, the likeliest first.

    Aspects are taken one by one, so one that nothing explains does not hide the causes of another.
    A cause may break no tree that was right without it. One tree may stay wrong, for a reason of
    its own, if at least two others are put right.
    """
    first = exhibits[0]
    suspects = [cause for cause in suspects if cause.change(first.ground, first.rules)]
    rivals = [known]
    settled: list[tuple[Exhibit, Aspect]] = []
    for aspect in Aspect:
        wrong = [exhibit for exhibit in exhibits if not exhibit.is_reproduced(rivals[0], aspect)]
        settled += [(exhibit, aspect) for exhibit in exhibits if exhibit not in wrong]
        if not wrong and len(rivals) == 1:
            continue
        relevant = [cause for cause in suspects if aspect in cause.aspects]
        fitted = fitted_causes(wrong[0], rivals[0]) if wrong and aspect is LEAF else []
        for spared in (0, 1) if len(wrong) > 2 else (0,):
            if found := _extend(rivals, relevant, fitted, aspect, wrong, spared, settled):
                rivals = found[:RIVALS_KEPT]
                settled += [(e, aspect) for e in wrong if e.is_reproduced(rivals[0], aspect)]
                break
    return rivals


def _extend(
    rivals: list[Explanation],
    suspects: list[GrowthCause],
    fitted: list[GrowthCause],
    aspect: Aspect,
    wrong: list[Exhibit],
    spared: int,
    settled: list[tuple[Exhibit, Aspect]],
) -> list[Explanation]:
    def holds(causes: Explanation) -> bool:
        if len({cause.id for cause in causes}) < len(causes):
            return False
        failures = 0
        for exhibit in wrong:
            if (failures := failures + (not exhibit.is_reproduced(causes, aspect))) > spared:
                return False
        return all(exhibit.is_reproduced(causes, other) for exhibit, other in reversed(settled))

    # A cause with a fitted number explains more easily, so the named ones go first.
    tiers: list[list[Explanation]] = [
        list(combinations(suspects, size)) for size in range(MOST_CAUSES_PER_ASPECT + 1)
    ]
    for extras in [*tiers, list(combinations(fitted, 1))]:
        if found := [rival + extra for rival in rivals for extra in extras if holds(rival + extra)]:
            return found
    return []


def fitted_causes(exhibit: Exhibit, known: Explanation) -> list[GrowthCause]:
    """Causes with one number taken from one leaf. The other wrong leaves are their test."""
    audit = exhibit.audit(known)
    wrong = [fault.node for fault in exhibit.faults(audit, LEAF)]
    due = {node: audit.leaf(audit.spot(node)) for node in wrong}
    if len({leaf.value for leaf in due.values()}) < 2:
        return []
    node = max(due, key=lambda node: abs(due[node].value) / (due[node].error or np.inf))
    if not (due[node].value and exhibit.candidate.value[node]):
        return []
    ratio = float(exhibit.candidate.value[node] / due[node].value)
    lambda_ = audit.rules.in_leaf.lambda_
    scaled = GrowthCause(
        "leaves-scaled",
        f"Every leaf of the tree is {ratio:.5g} times what xgboost's formula gives.",
        (LEAF,),
        editing(lambda rules: {"eta": rules.eta * ratio}),
    )
    lightest = min(due, key=lambda node: audit.sums(audit.spot(node)).H)
    H, actual = audit.sums(audit.spot(lightest)).H, exhibit.candidate.value[lightest]
    other = float((H + lambda_) * due[lightest].value / actual - H)
    if not 0 < other < np.inf:
        return [scaled]
    sentence = f"The leaves are computed with lambda = {other:.4g} in place of {lambda_:g}."
    return [scaled] + [
        GrowthCause("lambda-differs", sentence, SUMS, editing(penalty(where, lambda_=other)))
        for where in (("in_leaf",), ("in_leaf", "in_gain"))
    ]
