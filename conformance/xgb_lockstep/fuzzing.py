"""Searches drawn cases for failures, and keeps a few small ones of each kind."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import islice

from lockstep_fixtures.strategies import drawn_cases
from lockstep_spec import Case, CaseResult, Finding, Verdict
from xgb_lockstep.candidate import Candidate
from xgb_lockstep.lockstep import check_case
from xgb_lockstep.reproducer import reproducer
from xgb_lockstep.shrinking import shrink, shrink_while

KEPT_OF_A_KIND = 3
SECONDS_TO_SHRINK = 5.0


@dataclass
class Search:
    verdicts: Counter[Verdict] = field(default_factory=Counter)
    refusals: Counter[str] = field(default_factory=Counter)
    """By who refused: "reference", "candidate" or "both"."""
    kinds: Counter[str] = field(default_factory=Counter)
    """How many cases failed in each way, such as "splits: gain-halved"."""
    failures: list[CaseResult] = field(default_factory=list)
    """The first few of each kind, each with a shrunk reproducer."""


def fuzz(
    candidate: Candidate,
    examples: int,
    seed: int,
    on_case: Callable[[CaseResult], None] = lambda _: None,
) -> Search:
    """The same seed draws the same cases, and a longer run begins with those of a shorter one."""
    search = Search()
    for case in islice(drawn_cases(seed), examples):
        result = check_case(case, candidate)
        search.verdicts[result.verdict] += 1
        if result.refused_by:
            search.refusals["both" if len(result.refused_by) > 1 else result.refused_by[0]] += 1
        kinds = _kinds(result)
        search.kinds.update(kinds.keys())
        if wanted := [kind for kind in kinds if search.kinds[kind] <= KEPT_OF_A_KIND]:
            kind = min(wanted, key=search.kinds.__getitem__)
            small = _shrunk(case, candidate, kind, kinds[kind])
            result = replace(result, reproducer=reproducer(small, candidate.name, kinds[kind]))
            search.failures.append(result)
        on_case(result)
    return search


def _kinds(result: CaseResult) -> dict[str, Finding | None]:
    """The ways in which a case failed. A crash, or a refusal by one side, has no finding."""
    failing = [finding for finding in result.findings if finding.verdict.fails()]
    if failing or not result.fails():
        return {f"{finding.check}: {finding.cause_id}": finding for finding in failing}
    return {f"{result.verdict}: {result.reason.partition(':')[0]}": None}


def _shrunk(case: Case, candidate: Candidate, kind: str, finding: Finding | None) -> Case:
    if finding is not None:
        return shrink(case, candidate, finding, SECONDS_TO_SHRINK)
    return shrink_while(case, candidate, lambda result: kind in _kinds(result), SECONDS_TO_SHRINK)
