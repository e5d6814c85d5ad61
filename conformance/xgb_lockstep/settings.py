"""The table `[tool.xgb-lockstep]` of the nearest pyproject.toml."""

import os
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from lockstep_spec import CaseResult, InputError, Verdict
from xgb_lockstep.launch import BUILT_IN

Text = Annotated[str, msgspec.Meta(pattern=r"\S")]


class Accepted(msgspec.Struct, forbid_unknown_fields=True):
    id: Text
    reason: Text


class Settings(msgspec.Struct, forbid_unknown_fields=True, rename="kebab"):
    candidate: str = BUILT_IN
    python: str | None = None
    suite: Literal["quick", "full"] = "quick"
    strict: bool = False
    out: str = "reports/latest"
    jobs: Annotated[int, msgspec.Meta(ge=1)] = 1
    timeout: Annotated[float, msgspec.Meta(gt=0)] | None = None
    shrink_seconds: Annotated[float, msgspec.Meta(ge=0)] = 15
    accepted: list[Accepted] = []

    def accept(self, case: CaseResult) -> list[str]:
        """Marks the case's accepted findings, and returns the entries that it has made stale."""
        stale = []
        for entry in self.accepted:
            findings = [finding for finding in case.findings if finding.id == entry.id]
            for finding in findings:
                finding.accepted = entry.reason
            ran = case.verdict not in (Verdict.NOT_CHECKED, Verdict.ERROR)
            if ran and not findings and _case_of(entry) == case.id:
                stale.append(entry.id)
        return stale

    def unknown(self, case_ids: Sequence[str]) -> list[str]:
        """The entries that name none of these cases."""
        return [entry.id for entry in self.accepted if _case_of(entry) not in case_ids]


def _case_of(entry: Accepted) -> str:
    return entry.id.rsplit(":", 2)[0]


def read_settings(start: Path) -> Settings:
    files = (folder / "pyproject.toml" for folder in (start, *start.parents))
    if (path := next(filter(Path.is_file, files), None)) is None:
        return Settings()
    try:
        table = tomllib.loads(path.read_text("utf-8-sig")).get("tool", {}).get("xgb-lockstep", {})
        settings = msgspec.convert(table, Settings)
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path}, [tool.xgb-lockstep]: {error}") from error
    for entry in settings.accepted:
        if entry.id.count(":") < 2:
            raise InputError(f"{path}: the accepted id {entry.id!r} is not case:check:cause")
    # Paths in the file mean the same from whichever folder the command is run.
    if "out" in table:
        settings.out = os.path.relpath(path.parent / settings.out)
    file, _, function = settings.candidate.rpartition(":")
    if file.endswith(".py") and not file.startswith("exec:"):
        settings.candidate = f"{os.path.relpath(path.parent / file)}:{function}"
    return settings
