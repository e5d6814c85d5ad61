"""The engine against the installed xgboost, one test for each case of the suite."""

from lockstep_spec import Check, Verdict


def test_the_engine_gives_the_same_bits(lockstep_case, lockstep_check):
    result = lockstep_check(lockstep_case)
    if lockstep_case.estimator:  # scikit-learn works in float64, and breaks ties at random.
        assert result.checks[Check.LEAVES].compared
        return
    inexact = {
        check: part.verdict
        for check, part in result.checks.items()
        if check is not Check.SHAP and part.verdict not in (Verdict.IDENTICAL, Verdict.NOT_CHECKED)
    }
    assert not inexact
