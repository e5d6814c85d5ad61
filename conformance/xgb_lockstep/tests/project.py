"""A user's project folder, in which the command line runs without a process of its own."""

import io
import json
import shlex
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import pytest

from xgb_lockstep.cli import main

# Pure Python and without SHAP, so quick to start. It fails GAMMA and passes STUMP.
BROKEN = "xgb_lockstep.mutants:gain-halved"
GAMMA, STUMP = "regression/gamma", "regression/stump"
FINDING = f"{GAMMA}:splits:gain-halved"


@dataclass
class Outcome:
    status: int
    printed: str


@dataclass
class Project:
    root: Path

    def run(self, command, within="."):
        printed = io.StringIO()
        with (
            chdir(self.root / within),
            patch.object(sys, "argv", ["xgb-lockstep", *shlex.split(command)]),
            redirect_stdout(printed),
            redirect_stderr(printed),
            pytest.raises(SystemExit) as exit_,
        ):
            main()
        return Outcome(exit_.value.code, " ".join(printed.getvalue().split()))

    def refuses(self, command, message):
        outcome = self.run(command)
        assert (outcome.status, "Traceback" in outcome.printed) == (2, False), outcome.printed
        assert message in outcome.printed

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text, encoding="utf-8")

    def settle(self, lines="", candidate=BROKEN):
        table = f"[tool.xgb-lockstep]\ncandidate = '{candidate}'\nshrink-seconds = 0\n"
        self.write("pyproject.toml", table + lines)
        return self

    def result(self, out="reports/latest"):
        return json.loads((self.root / out / "result.json").read_bytes())


def accepting(*ids):
    entry = "[[tool.xgb-lockstep.accepted]]\nid = '{}'\nreason = 'We follow the paper'\n"
    return "".join(map(entry.format, ids))
