"""Does this implementation really equal XGBoost, and if not, why?"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xgb_lockstep.testing import assert_conforms

__all__ = ["assert_conforms"]


def __getattr__(name: str) -> Any:
    # The pytest plugin loads this package in every pytest run, so it imports nothing until asked.
    if name == "assert_conforms":
        from xgb_lockstep.testing import assert_conforms

        return assert_conforms
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
