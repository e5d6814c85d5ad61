import pytest

from xgb_lockstep.tests.project import FINDING, GAMMA, STUMP, Project, accepting

ADAPTER = "from xgb_lockstep import mutants\n\ntrain = getattr(mutants, 'gain-halved')\n"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_settings_hold_from_any_folder_and_flags_override_them(project):
    project.write("adapter.py", ADAPTER)
    project.settle("out = 'checked'\nstrict = true\n", "adapter.py:train")
    project.write("part/pyproject.toml", "[project]\nname = 'part'\n")
    assert project.run(f"run -k {GAMMA} --no-strict", within="part").status == 1
    result = project.result("checked")
    assert (result["candidate"], result["strict"]) == ("../adapter.py:train", False)


def test_an_accepted_difference_passes_and_is_still_shown(project):
    outcome = project.settle(accepting(FINDING)).run(f"run -k {GAMMA}")
    assert outcome.status == 0
    assert f"{FINDING}: We follow the paper" in outcome.printed
    assert project.result()["cases"][0]["verdict"] == "diverged"


def test_only_the_exact_id_accepts_and_any_other_is_stale(project):
    stale = [FINDING[:-1], f"{STUMP}:leaves:eta-twice", "no/such-case:leaves:eta-twice"]
    unjudged = ["missing/wine:leaves:eta-twice", "data/mine:leaves:eta-twice"]
    assert (
        project.settle(accepting(*stale, *unjudged)).run(f"run -k {GAMMA} -k {STUMP}").status == 1
    )
    result = project.result()
    assert sorted(result["stale"]) == sorted(stale)
    assert result["cases"][1]["findings"][0]["accepted"] is None


def test_a_stale_acceptance_alone_fails_the_run(project):
    outcome = project.settle(accepting(f"{STUMP}:leaves:eta-twice")).run(f"run -k {STUMP}")
    assert outcome.status == 1
    assert "no longer occurs" in outcome.printed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[tool.xgb-lockstep]\ncandidat = 'a:b'", "unknown field `candidat`"),
        ("[tool.xgb-lockstep]\njobs = 0", "$.jobs"),
        ("[tool.xgb-lockstep]\ntimeout = inf", "$.timeout"),
        ("[tool.xgb-lockstep]\nstrict = 'no'", "Expected `bool`, got `str`"),
        ("[tool.xgb-lockstep\n", "line 1"),
        ("tool = 3", "cannot read the settings"),
        ("[tool.xgb_lockstep]\ncandidate = 'a:b'", "write [tool.xgb-lockstep], not [tool.xgb_"),
        ("[xgb-lockstep]\ncandidate = 'a:b'", "write [tool.xgb-lockstep], not [xgb-lockstep]"),
        (accepting(GAMMA), "is not case:check:cause"),
        (accepting(FINDING).replace("We follow the paper", " "), "accepted[0].reason"),
    ],
)
def test_a_mistake_in_the_settings_stops_the_run(project, text, message):
    project.write("pyproject.toml", "\ufeff" + text)
    project.refuses("run", message)
