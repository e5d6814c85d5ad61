"""What has changed from one result to another."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from lockstep_spec import CaseResult, CheckResult, InputError, Result, Verdict

# Rounding errors wander, so only growth by this factor is reported.
GROWTH = 2


class Kind(StrEnum):
    BROKEN = "newly broken"
    UNCHECKED = "no longer checked"
    GROWN = "error grown"
    FIXED = "newly fixed"
    NEW = "newly checked"


@dataclass(frozen=True)
class Change:
    kind: Kind
    case: str
    detail: str


def changes(old: Result, new: Result) -> list[Change]:
    before, after = ({case.id: case for case in result.cases} for result in (old, new))
    if not any(_ran(before[name]) or _ran(after[name]) for name in before.keys() & after.keys()):
        raise InputError("the two results have no checked case in common")
    found = [
        change
        for name in before | after
        for change in _of_case(name, before.get(name), after.get(name), new.strict)
    ]
    return sorted(found, key=lambda change: list(Kind).index(change.kind))


def _ran(case: CaseResult) -> bool:
    return case.verdict is not Verdict.NOT_CHECKED


def _of_case(
    name: str, old: CaseResult | None, new: CaseResult | None, strict: bool
) -> Iterator[Change]:
    if new is None or not _ran(new):
        if old is not None and _ran(old):
            yield Change(Kind.UNCHECKED, name, "it was not run" if new is None else new.reason)
        return
    failed_before = old is not None and old.fails(strict)
    known = {f.id for f in old.findings if f.verdict.fails(strict)} if old else set()
    fresh = [
        f for f in new.findings if f.verdict.fails(strict) and f.id not in known and not f.accepted
    ]
    crashed = new.verdict is Verdict.ERROR and (old is None or old.verdict is not Verdict.ERROR)
    if new.fails(strict) and (fresh or crashed or not failed_before):
        causes = [f"{f.check} in round {f.round}: {f.cause}" for f in fresh]
        yield Change(Kind.BROKEN, name, new.reason if crashed else " ".join(causes) or new.verdict)
    elif old is None or not _ran(old):
        yield Change(Kind.NEW, name, new.verdict)
    else:
        if failed_before and not new.fails(strict):
            yield Change(Kind.FIXED, name, f"{old.verdict} → {new.verdict}")
        for check, now in new.checks.items():
            was = old.checks.get(check, CheckResult())
            if was.compared and not now.compared:
                yield Change(Kind.UNCHECKED, name, f"{check}: {now.note}")
            elif was.compared and _grown(was, now):
                detail = f"{check}: {was.verdict}, {was.error:.3g} → {now.verdict}, {now.error:.3g}"
                yield Change(Kind.GROWN, name, detail)


def _grown(was: CheckResult, now: CheckResult) -> bool:
    if now.verdict is not was.verdict:
        return now.verdict.gravity > was.verdict.gravity
    return now.error > GROWTH * was.error
