"""Turns the differences between the trees of a case into a few findings."""

from collections import deque
from collections.abc import Iterable

from lockstep_spec import Check, Verdict
from xgb_lockstep.checks.trees import Mismatch
from xgb_lockstep.diagnosis.cause import NO_CAUSE, SUMS, TIE, Cause, Explanation, GrowthCause
from xgb_lockstep.diagnosis.defects import defect_at
from xgb_lockstep.diagnosis.exhibit import Exhibit
from xgb_lockstep.diagnosis.fitted import fitted_to_leaves
from xgb_lockstep.diagnosis.growth_causes import GROWTH_CAUSES, LEAF
from xgb_lockstep.diagnosis.retouching import ROUNDED, retouching
from xgb_lockstep.diagnosis.sampling_causes import SAMPLING_CAUSES
from xgb_lockstep.diagnosis.search import explain
from xgb_lockstep.diagnosis.tree_evidence import tree_finding
from xgb_lockstep.ledger import Ledger
from xgb_lockstep.referee.audit import Aspect, Fault

# One tree fits many suspicions, so the search waits for several, right ones among them.
JURY = 8
RIGHT_TREES_IN_JURY = 2
FURTHER_SEARCHES = 3


class Jury:
    """Only keeps the trees of a case, so that explanations from another can be put to them."""

    def __init__(self) -> None:
        self._exhibits: list[Exhibit] = []

    def add(self, exhibit: Exhibit) -> None:
        self._exhibits.append(exhibit)

    def settle(self) -> None:
        del self._exhibits[JURY:]

    def reproduces(self, causes: Explanation) -> bool:
        return all(e.is_reproduced(causes, aspect) for e in self._exhibits for aspect in Aspect)

    def speaks_against(self, cause: GrowthCause, others: Explanation) -> bool:
        """Whether it makes more nodes wrong than right, or rounding accounts for its thresholds."""
        retouched = (retouching(e.reference, e.candidate) for e in self._exhibits)
        if Aspect.PLACEMENT in cause.aspects and ROUNDED in (c.id for c in retouched if c):
            return True
        return self._count_faults((*others, cause)) > self._count_faults(others)

    def _count_faults(self, causes: Explanation) -> int:
        audits = [(exhibit, exhibit.audit(causes)) for exhibit in self._exhibits]
        return sum(len(list(e.faults(audit, aspect))) for e, audit in audits for aspect in Aspect)


class Investigator:
    def __init__(self, ledger: Ledger, conventions: Explanation) -> None:
        self._ledger, self._conventions = ledger, conventions
        self._right: deque[Exhibit] = deque(maxlen=RIGHT_TREES_IN_JURY)
        self._jury: list[Exhibit] = []
        self._rivals: list[Explanation] = []
        self._searches_left = FURTHER_SEARCHES
        self._unexplained: dict[Check, Check] = {}

    def add(self, exhibit: Exhibit) -> None:
        self._report_ties(exhibit)
        # Leaves that do not belong to the rows which reach them show that it was not grown so.
        misfit = _diverged(exhibit) and any(exhibit.faults(exhibit.plain_audit, LEAF))
        if misfit and self._retouched(exhibit):
            return
        if self._rivals:
            self._reconsider(exhibit)
        elif self._jury or _diverged(exhibit):
            self._jury += [exhibit] if self._jury else [exhibit, *self._right]
            if len(self._jury) >= JURY:
                self.settle()
        else:
            self._right.append(exhibit)

    def settle(self) -> None:
        if self._jury and not self._rivals:
            self._rivals = _uncontradicted(explain(self._jury), self._jury)
            for exhibit in filter(_diverged, self._jury):
                self._report(exhibit, self._left_over(exhibit, self._rivals[0]))

    def _retouched(self, exhibit: Exhibit) -> bool:
        """Reports the tree, if that is what happened to it."""
        if (cause := retouching(exhibit.reference, exhibit.candidate)) is None:
            return False
        first = exhibit.comparison.having(Verdict.DIVERGED)[0]
        self._ledger.report(cause.id, exhibit.round, lambda: tree_finding(exhibit, first, cause))
        return True

    def _reconsider(self, exhibit: Exhibit) -> None:
        """A later tree may bring a cause that the first ones gave no occasion for."""
        if not _diverged(exhibit):
            return
        left_over = self._left_over(exhibit, self._rivals[0])
        if left_over and self._searches_left:
            self._searches_left -= 1
            jury, known = [exhibit, *self._jury], self._rivals[0]
            self._rivals = _uncontradicted(explain(jury, known), jury, known)
            left_over = self._left_over(exhibit, self._rivals[0])
        self._report(exhibit, left_over)

    def _report(self, exhibit: Exhibit, left_over: dict[Fault, Aspect]) -> None:
        causes, self._ledger.rivals = self._rivals[0], self._rivals
        if LEAF in left_over.values() and (own := _cause_of_one_tree(exhibit, causes)):
            causes = (*causes, own)
            left_over = self._left_over(exhibit, causes)
        if left_over and self._retouched(exhibit):
            return
        named = [(self._first_effect(exhibit, causes, c, left_over), c) for c in causes]
        blamed: list[tuple[Mismatch, Cause]] = [(m, cause) for m, cause in named if m]
        first = exhibit.comparison.having(Verdict.DIVERGED)[0]
        defect = None if first.twin is None else defect_at(exhibit.reference_audit, first.twin)
        if defect:
            blamed.append((first, defect))
        if left_over or not blamed:
            mismatches = [_as_mismatch(exhibit, *pair) for pair in left_over.items()]
            blamed.append((mismatches[0] if blamed else first, NO_CAUSE))
        for mismatch, cause in sorted(blamed, key=lambda pair: pair[0].node):
            key = self._kind_of_unexplained(mismatch, left_over) if cause is NO_CAUSE else cause.id
            self._ledger.report(
                key, exhibit.round, lambda m=mismatch, c=cause: tree_finding(exhibit, m, c)
            )

    def _kind_of_unexplained(self, first: Mismatch, left_over: Iterable[Fault]) -> str:
        """Unexplained trees count as one finding if they fail a check in common."""
        checks = [first.check, *(fault.check for fault in left_over)]
        kind = next((self._unexplained[c] for c in checks if c in self._unexplained), first.check)
        self._unexplained |= dict.fromkeys(checks, kind)
        return f"{NO_CAUSE.id} {kind}"

    @staticmethod
    def _left_over(exhibit: Exhibit, causes: Explanation) -> dict[Fault, Aspect]:
        audit = exhibit.audit(causes)
        found = [
            (f, aspect) for aspect in _doubtful(exhibit) for f in exhibit.faults(audit, aspect)
        ]
        return dict(sorted(found, key=lambda pair: pair[0].node))

    @staticmethod
    def _first_effect(
        exhibit: Exhibit, causes: Explanation, cause: GrowthCause, left_over: dict[Fault, Aspect]
    ) -> Mismatch | None:
        """The first node that is only right if this cause is assumed."""
        audit = exhibit.audit(tuple(other for other in causes if other is not cause))
        aspects = [aspect for aspect in _doubtful(exhibit) if aspect in cause.aspects]
        seen = [mismatch.node for mismatch in exhibit.comparison.having(Verdict.DIVERGED)]
        for node in dict.fromkeys([*seen, *range(len(exhibit.candidate.left))]):
            for aspect in aspects:
                for fault in exhibit.faults(audit, aspect, [node]):
                    if fault not in left_over:
                        return _as_mismatch(exhibit, fault, aspect)
        return None

    def _report_ties(self, exhibit: Exhibit) -> None:
        for tie in exhibit.comparison.having(Verdict.TIE):
            declared = [cause for cause in self._conventions if tie.aspect in cause.aspects]
            declared.sort(key=lambda cause: len(cause.aspects))
            by_convention = tie.aspect is Aspect.PLACEMENT or (
                tie.aspect is Aspect.DIRECTION
                and not exhibit.ground.features.has_nan[exhibit.candidate.feature[tie.node]]
            )
            cause = declared[0] if declared and by_convention else TIE
            self._ledger.report(
                cause.id, exhibit.round, lambda t=tie, c=cause: tree_finding(exhibit, t, c)
            )


def shows_another_sample(exhibit: Exhibit) -> bool:
    """The tree's sums are not those of xgboost's sample, and nothing else accounts for that."""
    if not any(m.aspect in SUMS for m in exhibit.comparison.having(Verdict.DIVERGED)):
        return False
    # In the first round, a sample that is ignored or reused looks like any other.
    suspects = [c for c in GROWTH_CAUSES if exhibit.round or c not in SAMPLING_CAUSES]
    causes = explain([exhibit], suspects=suspects, fit=False)[0]
    if not exhibit.is_reproduced(causes, Aspect.CHOICE):
        return True
    wrong = len(list(exhibit.faults(exhibit.audit(causes), LEAF)))
    return wrong > 1 and len(exhibit.ground.sample.rows) < len(exhibit.ground.features.X)


def _uncontradicted(
    rivals: list[Explanation], jury: list[Exhibit], known: Explanation = ()
) -> list[Explanation]:
    """A cause that explains only a part must not object where the candidate did as xgboost does."""

    def stands(causes: Explanation) -> bool:
        return not any(
            exhibit.objects_to_agreed(causes) and not exhibit.objects_to_agreed(certain(causes))
            for exhibit in jury
        )

    def certain(causes: Explanation) -> Explanation:
        return tuple(cause for cause in causes if cause in known or not cause.circumstantial)

    return list(filter(stands, rivals)) or [certain(rivals[0])]


def _diverged(exhibit: Exhibit) -> bool:
    return bool(exhibit.comparison.having(Verdict.DIVERGED))


def _doubtful(exhibit: Exhibit) -> list[Aspect]:
    """Below a wrong choice nothing was compared, so there every aspect is in doubt."""
    failed = {mismatch.aspect for mismatch in exhibit.comparison.having(Verdict.DIVERGED)}
    unwalked = failed & {Aspect.CHOICE, Aspect.DIRECTION}
    order = (Aspect.CHOICE, Aspect.PLACEMENT, Aspect.DIRECTION, LEAF, Aspect.STATISTICS)
    return [aspect for aspect in order if unwalked or aspect in failed]


def _cause_of_one_tree(exhibit: Exhibit, known: Explanation) -> GrowthCause | None:
    """Leaves are many exact numbers, so one tree's are test enough for a cause of its own."""
    fitted = fitted_to_leaves(exhibit, known)
    named = [cause for cause in GROWTH_CAUSES if fitted and cause.aspects == (LEAF,)]
    return next((c for c in (*named, *fitted) if exhibit.is_reproduced((*known, c), LEAF)), None)


def _as_mismatch(exhibit: Exhibit, fault: Fault, aspect: Aspect) -> Mismatch:
    here = [m for m in exhibit.comparison.having(Verdict.DIVERGED) if m.node == fault.node]
    twin = here[0].twin if here else None
    same = (mismatch for mismatch in here if mismatch.aspect is aspect)
    return next(same, Mismatch(fault.check, Verdict.DIVERGED, fault.node, twin, aspect))
