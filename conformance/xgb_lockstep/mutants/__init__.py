"""Broken and harmless engines, which prove that the checks fire when they should and only then.

Each is a candidate like any other: `--candidate xgb_lockstep.mutants:gain-halved`.
"""

from collections.abc import Callable
from typing import Any

from lockstep_spec import CaseResult
from xgb_lockstep.mutants import harmless, stacked  # noqa: F401 (they list every mutant)
from xgb_lockstep.mutants.mutant import LISTED, Mutant

__all__ = ["MUTANTS", "Mutant", "judge"]

MUTANTS = sorted(LISTED, key=lambda mutant: (not mutant.causes, len(mutant.causes), mutant.name))


def judge(mutant: Mutant) -> CaseResult:
    """Runs a mutant on its cases. The result is that of the first misjudged one, if any is."""
    # A mutant's own process imports this package too, and must not wait for xgboost to load.
    from xgb_lockstep.mutants.judging import judged

    return judged(mutant)


def __getattr__(name: str) -> Callable[..., Any]:
    for mutant in MUTANTS:
        if mutant.name == name:
            return mutant.as_candidate()
    raise AttributeError(f"there is no mutant {name!r}; `xgb-lockstep mutants` lists them")
