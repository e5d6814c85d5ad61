"""Makes each conformance case a pytest test. Nothing heavy is imported until a test asks.

def test_conforms(lockstep_case, lockstep_check):
    lockstep_check(lockstep_case)
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("xgb-lockstep")
    group.addoption("--lockstep-candidate", metavar="SPEC", help="the engine to check")
    group.addoption("--lockstep-suite", choices=("quick", "full"), help="the cases to check")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "lockstep_case" in metafunc.fixturenames:
        from lockstep_fixtures.catalogue import suite
        from xgb_lockstep.releases import release_of
        from xgb_lockstep.settings import read_settings
        from xgb_lockstep.sources import Installed

        name = metafunc.config.getoption("lockstep_suite") or read_settings(Path.cwd()).suite
        cases = suite(name, release_of(Installed().version).name)
        metafunc.parametrize("lockstep_case", cases, ids=[case.id for case in cases])


@pytest.fixture(scope="session")
def lockstep_check(pytestconfig: pytest.Config) -> Iterator[Callable[[Any], Any]]:
    """Checks a case on the configured candidate. One that it does not support is skipped."""
    from xgb_lockstep.candidate import Candidate
    from xgb_lockstep.lockstep import check_case
    from xgb_lockstep.settings import read_settings
    from xgb_lockstep.testing import require_conformance

    settings = read_settings(Path.cwd())
    spec = pytestconfig.getoption("lockstep_candidate") or settings.candidate
    compared: list[bool] = []

    def check(case: Any) -> Any:
        __tracebackhide__ = True
        result = check_case(case, candidate)
        compared.append(result.verdict != "not_checked")
        if not compared[-1]:
            pytest.skip(result.reason)
        require_conformance([result], settings)
        return result

    with Candidate(spec, settings.timeout, settings.python) as candidate:
        yield check
    if compared and not any(compared):
        pytest.fail("Every conformance case was skipped, so nothing was compared.", pytrace=False)
