"""Turns what follows `--candidate` into the command that serves it."""

import re
import shlex
import sys
from pathlib import Path

from uv import find_uv_bin

from lockstep_spec import InputError

BUILT_IN = "glassboost"
_ADAPTERS = Path(__file__).with_name("adapters")
HOST = [sys.executable, str(_ADAPTERS / "host.py")]
_OFFICIAL = f"{_ADAPTERS / 'official.py'}:train"
_NAMES = {BUILT_IN: "xgb_lockstep.adapters.builtin:train", "xgboost": _OFFICIAL}


def command_for(spec: str, python: str | None = None) -> list[str]:
    if spec.startswith("exec:"):
        if not (command := shlex.split(spec.removeprefix("exec:"))):
            raise InputError("--candidate exec: needs a command after the colon")
        return command
    if re.fullmatch(r"xgboost==[\w.]+", spec):
        environment = ["--isolated", "--no-project", "--python", python or sys.executable]
        return [find_uv_bin(), "run", *environment, "--with", spec, "python", HOST[1], _OFFICIAL]
    name = _NAMES.get(spec, spec)
    source, colon, function = name.rpartition(":")
    if not (source and colon and function):
        raise InputError(
            f"--candidate {spec} is none of: file.py:function, module:function, exec:COMMAND, "
            f"xgboost==VERSION, xgboost, {BUILT_IN}"
        )
    if source.endswith(".py") and not Path(source).is_file():
        raise InputError(f"--candidate {spec}: there is no file {source}")
    return [python or HOST[0], HOST[1], name]
