"""A reproducer's file name holds a hash of its text, so an edited one is known as the user's."""

import re
from pathlib import Path

from lockstep_reports.wording import digest, listed, plural, slug
from lockstep_spec import CaseResult


def reproducer_name(case: CaseResult) -> str:
    stem = f"test_{slug(case.id)}"
    return f"{stem}_{digest(stem + (case.reproducer.source if case.reproducer else ''))}.py"


def shrunk_size(case: CaseResult) -> str:
    small = case.reproducer
    assert small is not None
    counts = {"row": small.rows, "column": small.columns, "round": small.rounds}
    return f"Shrunk to {listed([plural(count, noun) for noun, count in counts.items()])}"


def is_untouched_reproducer(file: Path) -> bool:
    name = re.fullmatch(r"(test_\w*)_([0-9a-f]{8})\.py", file.name)
    if name is None or file.is_symlink() or not file.is_file():
        return False
    return name[2] == digest(name[1] + file.read_bytes().decode(errors="replace"))
