"""A run in few words: its headline, and its cases grouped by what went wrong."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from lockstep_reports.wording import SIGNS, cause_sentence, label, listed, plural, visible
from lockstep_spec import CaseResult, Check, Finding, Result, Verdict
from lockstep_spec.result import UNEXPLAINED

LAST_LINES = 4


@dataclass
class Cause:
    """Every case that shows one cause, described by the first."""

    sentence: str
    verdict: Verdict
    fails: bool
    finding: Finding | None
    """None where the first case has no finding to show, as after a crash."""
    cases: list[CaseResult] = field(default_factory=list)

    @property
    def last_words(self) -> str:
        """After a crash, the end of what the candidate printed: usually its traceback."""
        crashed = self.verdict is Verdict.ERROR
        lines = self.cases[0].output.strip().splitlines()[-LAST_LINES:] if crashed else []
        return "\n".join(visible(line)[:200] for line in lines)

    @property
    def shrunk(self) -> CaseResult | None:
        """The first case, if it has a reproducer of this cause: of its first open finding."""
        case = self.cases[0]
        shown = next((finding for finding in case.findings if not finding.accepted), None)
        return case if case.reproducer and shown is self.finding else None


@dataclass
class Gap:
    """What was not checked for one reason."""

    reason: str
    checks: list[Check]
    """Empty where the whole case was left out."""
    cases: list[CaseResult]

    @property
    def extent(self) -> str:
        cases = plural(len(self.cases), "case")
        return f"{', '.join(map(label, self.checks))} in {cases}" if self.checks else cases


def is_mutant_run(result: Result) -> bool:
    return any(case.expectation for case in result.cases)


def status(result: Result) -> str:
    if is_mutant_run(result):
        return "Misjudged" if result.exit_status else "All judged rightly"
    failing = {case.verdict for case in result.cases if case.fails(result.strict)}
    if result.exit_status != 1:
        return "Could not check" if result.exit_status else "Conforms"
    if not failing:
        return "Stale acceptance"
    return "Candidate failed" if failing == {Verdict.ERROR} else "Diverges"


def by_reference(result: Result) -> dict[str, list[CaseResult]]:
    """The cases, under the name and version of the library that was taken to be right."""
    versions = result.reference.libraries | {"xgboost": result.reference.version}
    groups = defaultdict(list)
    for case in result.cases:
        groups[f"{case.reference} {versions.get(case.reference, '')}".rstrip()].append(case)
    return dict(groups)


def references(result: Result) -> str:
    return listed(list(by_reference(result))) or f"xgboost {result.reference.version}"


def headline(result: Result) -> str:
    failing = sum(case.fails(result.strict) for case in result.cases)
    total = len(result.cases)
    reference = references(result)
    if is_mutant_run(result):
        right = [case.verdict.fails() for case in result.cases if not case.fails()]
        return (
            f"{len(right)} of {plural(total, 'mutant')} judged as expected "
            f"({sum(right)} broken ones caught, {right.count(False)} harmless ones passed)"
        )
    if failing:
        which = result.cases[0].id if total == 1 else f"{failing:,} of {total:,} cases"
        line = f"{which} failed against {reference}"
        count = sum(cause.fails for cause in causes(result))
        return line + f", from {count} causes" * (count > 1) + ", ties included" * result.strict
    if result.stale:
        return f"{plural(len(result.stale), 'accepted difference')} no longer found"
    if result.exit_status:
        what = (
            "No case could be checked in full against"
            if compared(result)
            else "Nothing was compared with"
        )
        return f"{what} {reference}"
    unchecked = sum(case.verdict is Verdict.NOT_CHECKED for case in result.cases)
    line = f"{plural(total - unchecked, 'case')} passed against {reference}"
    if acceptances := accepted(result):
        line += f", with {plural(len(acceptances), 'accepted difference')}"
    return line + (f"; {unchecked} not checked" if unchecked else "")


def verdict_counts(result: Result) -> dict[Verdict, int]:
    """Gravest first."""
    counts = Counter(case.verdict for case in result.cases)
    return {verdict: counts[verdict] for verdict in SIGNS if counts[verdict]}


def failing_first(result: Result) -> list[CaseResult]:
    return sorted(result.cases, key=lambda case: not case.fails(result.strict))


def causes(result: Result) -> list[Cause]:
    """Each once: those that fail the run first, and among them the shrunk and widespread."""
    found: dict[tuple[str, Verdict], Cause] = {}
    for case in result.cases:
        for name, cause in _causes_in(case, result.strict):
            cases = found.setdefault((name, cause.verdict), cause).cases
            if not cases or cases[-1] is not case:
                cases.append(case)
    return sorted(found.values(), key=lambda c: (not c.fails, not c.shrunk, -len(c.cases)))


def _causes_in(case: CaseResult, strict: bool) -> list[tuple[str, Cause]]:
    if case.expectation is not None:
        misjudged = Cause(what_happened(case), case.verdict, True, None)
        return [] if case.expectation.met else [(case.id, misjudged)]
    named = [
        (
            finding.check if finding.cause_id == UNEXPLAINED else finding.cause_id,
            Cause(cause_sentence(finding), finding.verdict, finding.verdict.fails(strict), finding),
        )
        for finding in case.findings
        if not finding.accepted
    ]
    explained = any(cause.fails for _, cause in named)
    if case.verdict is Verdict.ERROR or (case.fails(strict) and not explained):
        sentence = what_happened(case)
        named.append((sentence, Cause(sentence, case.verdict, True, None)))
    return named


def what_happened(case: CaseResult) -> str:
    """The one sentence that says most about a case; empty if it simply agreed."""
    if case.expectation is not None and not case.expectation.met:
        return f"Expected {case.expectation.expected}; found {found_causes(case)}"
    if case.reason and case.verdict in (Verdict.ERROR, Verdict.NOT_CHECKED):
        return case.reason
    open_findings = [finding for finding in case.findings if not finding.accepted]
    first = next(iter(open_findings or case.findings), case.first_divergence)
    if first is not None:
        return cause_sentence(first)
    return case.reason or ("No cause was recorded" if case.verdict.fails() else "")


def found_causes(case: CaseResult) -> str:
    """For the mutant matrix: what the case was failed for, or else its verdict."""
    names = [finding.cause_id for finding in case.findings if finding.verdict.fails()]
    return ", ".join(dict.fromkeys(names)) or label(case.verdict)


def accepted(result: Result) -> list[tuple[CaseResult, Finding]]:
    return [(case, f) for case in result.cases for f in case.findings if f.accepted]


def gaps(result: Result) -> list[Gap]:
    """Whole cases first, then single checks; the most widespread first."""
    groups: dict[tuple[str, tuple[Check, ...]], list[CaseResult]] = defaultdict(list)
    for case in result.cases:
        if case.verdict is Verdict.NOT_CHECKED:
            groups[case.reason, ()].append(case)
        elif case.verdict is not Verdict.ERROR:
            by_note = defaultdict(list)
            for check, outcome in case.checks.items():
                if outcome.verdict is Verdict.NOT_CHECKED:
                    by_note[outcome.note].append(check)
            for note, checks in by_note.items():
                groups[note, tuple(checks)].append(case)
    found = [
        Gap(reason or "no reason was recorded", list(checks), cases)
        for (reason, checks), cases in groups.items()
    ]
    return sorted(found, key=lambda gap: (bool(gap.checks), -len(gap.cases)))


def check_verdict(case: CaseResult, check: Check) -> Verdict:
    return case.checks[check].verdict if check in case.checks else Verdict.NOT_CHECKED


def compared(result: Result) -> int:
    return sum(outcome.compared for case in result.cases for outcome in case.checks.values())


def remarks(result: Result) -> list[str]:
    """What holds for the whole run."""
    if (shard := result.shard) is None:
        return result.notes
    share = f"{len(result.cases)} of the run's {plural(len(shard.case_ids), 'case')}"
    return [f"This is shard {shard.index} of {shard.count}, with {share}.", *result.notes]


def notes(result: Result) -> list[str]:
    """The remarks and, where the run is of one case, what was decided about its data."""
    return remarks(result) + (result.cases[0].notes if len(result.cases) == 1 else [])


def stale_sentence(finding_id: str) -> str:
    return f"{finding_id} is accepted but no longer occurs: remove it from the list"
