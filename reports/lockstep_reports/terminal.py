"""The summary that ends a run. Everything is printed as `Text`, which Rich reads no markup in."""

from collections.abc import Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from lockstep_reports import overview
from lockstep_reports.wording import SIGNS, label, one_line, place, plural, some, visible
from lockstep_spec import Check, Result, Verdict

MAX_ITEMS = 6

_STYLES = {
    Verdict.ERROR: "magenta",
    Verdict.DIVERGED: "red",
    Verdict.TIE: "yellow",
    Verdict.CLOSE: "cyan",
    Verdict.IDENTICAL: "green",
    Verdict.NOT_CHECKED: "dim",
}
_STATUS_STYLES = ("bold green", "bold red", "bold yellow")


def print_summary(result: Result, console: Console) -> None:
    """The verdict comes last, where the eye lands in a log."""
    if overview.is_mutant_run(result):
        _print_mutants(result, console)
    causes = overview.causes(result)
    for cause in causes[:MAX_ITEMS]:
        _print_cause(cause, console)
    if len(causes) > MAX_ITEMS:
        rest = plural(len(causes) - MAX_ITEMS, "more cause")
        console.print(Text(f"… and {rest} in the report\n", "dim"))
    notes = overview.remarks(result) + (result.cases[0].notes if len(result.cases) == 1 else [])
    accepted = [f"{finding.id}: {finding.accepted}" for _, finding in overview.accepted(result)]
    gaps = [f"{gap.extent}: {gap.reason}" for gap in overview.gaps(result)]
    _print_list("Notes", notes, console, limit=2 * MAX_ITEMS)
    _print_list("Not checked", gaps, console)
    _print_list("Accepted", accepted, console)
    _print_list("Stale", [overview.stale_sentence(name) for name in result.stale], console)
    counts = [
        Text(f"{count} {label(verdict)}", _STYLES[verdict])
        for verdict, count in overview.verdict_counts(result).items()
    ]
    console.print(Text(", ").join([*counts, Text(plural(overview.compared(result), "comparison"))]))
    status = (overview.status(result), _STATUS_STYLES[result.exit_status])
    console.print(Text.assemble(status, ": ", one_line(overview.headline(result))), soft_wrap=True)


def _print_cause(cause: overview.Cause, console: Console) -> None:
    verdict = (f"{SIGNS[cause.verdict]} {label(cause.verdict)}", _STYLES[cause.verdict])
    sentence = (one_line(cause.sentence), "bold" if cause.fails else "")
    console.print(Text.assemble(verdict, "  ", sentence), soft_wrap=True)
    details = [f"in {some([case.id for case in cause.cases])}"]
    if cause.fails and (finding := cause.finding) is not None:
        details.append(f"{label(finding.check)}, {place(finding)}: {finding.observed}")
    for line in details:
        console.print(_indented(line))
    if cause.fails and (command := cause.cases[0].command):
        # Unwrapped, so that it can be pasted.
        console.print(Text.assemble(("  $ ", "dim"), (visible(command), "cyan")), soft_wrap=True)
    console.print()


def _print_list(title: str, items: Sequence[str], console: Console, limit: int = MAX_ITEMS) -> None:
    if not items:
        return
    console.print(Text(title, "bold"))
    for item in items[:limit]:
        console.print(_indented(item))
    if len(items) > limit:
        console.print(_indented(f"… and {len(items) - limit} more in the report"))
    console.print()


def _indented(line: str) -> Padding:
    return Padding(Text(one_line(line), overflow="fold"), (0, 0, 0, 2), expand=False)


def _print_mutants(result: Result, console: Console) -> None:
    table = Table(box=None, pad_edge=False)
    table.add_column("mutant", overflow="fold")
    initials = {check: "H" if check is Check.SHAP else check[0].upper() for check in Check}
    table.add_column(" ".join(initials.values()), no_wrap=True)
    table.add_column("expected", overflow="fold")
    table.add_column("found", overflow="fold")
    table.add_column("", no_wrap=True)
    for case in result.cases:
        verdicts = [overview.check_verdict(case, check) for check in Check]
        table.add_row(
            Text(one_line(case.id)),
            Text(" ").join(Text(SIGNS[verdict], _STYLES[verdict]) for verdict in verdicts),
            Text(one_line(case.expectation.expected if case.expectation else "")),
            Text(one_line(overview.found_causes(case))),
            Text("WRONG", "bold red") if case.fails(result.strict) else Text("ok", "green"),
        )
    console.print(table)
    console.print(Text(", ".join(f"{initials[check]} {label(check)}" for check in Check), "dim"))
    console.print(Text(", ".join(f"{sign} {label(v)}" for v, sign in SIGNS.items()) + "\n", "dim"))
