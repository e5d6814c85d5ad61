"""The words that the oracle, the fixtures, the checks and the reports share."""

from lockstep_spec.arrays import Array
from lockstep_spec.case import Case, InputError
from lockstep_spec.result import CaseResult, CheckResult, Finding, Result
from lockstep_spec.trace import Answers, Step, Trace
from lockstep_spec.tree import Tree
from lockstep_spec.verdict import Check, Verdict

__all__ = [
    "Answers",
    "Array",
    "Case",
    "CaseResult",
    "Check",
    "CheckResult",
    "Finding",
    "InputError",
    "Result",
    "Step",
    "Trace",
    "Tree",
    "Verdict",
]
