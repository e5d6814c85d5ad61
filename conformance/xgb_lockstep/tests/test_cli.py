import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest

from xgb_lockstep.tests.project import BROKEN, GAMMA, STUMP, Project

FILES = {"index.html", "result.json", "junit.xml", "summary.md"}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_a_passing_run_writes_the_four_files_and_what_xgboost_used(project):
    assert project.run(f"run -k {STUMP} --param eta=0.5 --rounds 3").status == 0
    assert {file.name for file in (project.root / "reports/latest").iterdir()} == FILES
    [case] = project.result()["cases"]
    assert (case["first_divergence"], case["used_params"]["eta"]) == (None, "0.5")
    assert len(case["rounds"]) == 3


def test_a_failing_run_is_shrunk_and_its_command_fails_again(project):
    outcome = project.run(f"run --candidate {BROKEN} -k regression/g -k {STUMP}")
    assert (outcome.status, "The gain is halved" in outcome.printed) == (1, True)
    [case] = (case for case in project.result()["cases"] if case["id"] == GAMMA)
    assert case["first_divergence"].keys() >= {"round", "check", "node", "cause"}
    assert case["reproducer"]["rows"] < case["rows"]
    again = case["command"].removeprefix("xgb-lockstep") + " --shrink-seconds 0"
    assert project.run(again).status == 1
    assert [case["id"] for case in project.result()["cases"]] == [GAMMA]


def test_shrink_names_the_file_that_it_writes(project):
    spec = "xgb_lockstep.mutants:gamma-stops-growth"
    outcome = project.run(f"shrink --candidate {spec} -k xor --out small")
    [file] = (project.root / "small").glob("test_*.py")
    assert (outcome.status, file.name in outcome.printed.replace(" ", "")) == (1, True)


def test_ties_fail_only_when_strict(project):
    command = "run --candidate xgb_lockstep.mutants:ties-to-last-feature -k duplicate-columns"
    assert project.run(command).status == 0
    assert project.run(f"{command} --strict --shrink-seconds 0").status == 1


def test_a_run_that_compares_nothing_does_not_pass(project):
    outcome = project.run(f"run --candidate {BROKEN} -k {STUMP} --param max_delta_step=1")
    assert (outcome.status, project.result()["cases"][0]["verdict"]) == (2, "not_checked")


def test_a_file_is_checked_under_hist_and_gets_diagnostics(project):
    X = np.random.default_rng(0).normal(size=(400, 2))
    lines = [f"{a if b < 1 else ''},{b + a},{'yes' if b > 0.5 else 'no'}" for a, b in X]
    project.write("my data.csv", "\n".join(["income,age,paid", *lines]))
    outcome = project.run("run --data 'my data.csv' --target paid --param tree_method=hist")
    assert (outcome.status, "binary:logistic" in outcome.printed) == (0, True)
    [case] = project.result()["cases"]
    health, _, missingness, _ = case["tables"]
    assert "logloss is best in round" in health["summary"]
    [[feature, _, _, p_value]] = missingness["rows"]
    assert (feature, p_value < 1e-6) == ("income", True)
    assert "--data 'my data.csv' --target paid" in case["command"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-k regresion/stump", "Did you mean regression/stump?"),
        ("--suite fast", "no suite 'fast'"),
        ("--param max_dept=3", "Did you mean max_depth?"),
        ("--param n_estimators=3", "Use --rounds"),
        ("--param eta", "key=value"),
        ("--rounds 0", "--rounds"),
        ("--target y", "needs --data"),
        ("--data absent.csv --target y", "absent.csv"),
        ("--data absent.csv -k stump", "cannot go with"),
        ("--candidate absent.py:train", "no file absent.py"),
        ("-k stump --param max_depth=-1", "max_depth"),
    ],
)
def test_bad_input_is_named_and_exits_2(project, flags, message):
    project.refuses(f"run {flags}", message)


def test_fuzzing_finds_nothing_in_the_engine(project):
    outcome = project.run("fuzz --examples 300 --seed 1")
    assert (outcome.status, "300 cases from seed 1" in outcome.printed) == (0, True), outcome


def test_fuzzing_finds_a_mistake_and_keeps_a_reproducer(project):
    assert project.run("fuzz --examples 40 --candidate xgb_lockstep.mutants:eta-twice").status == 1
    found = project.result()["cases"][0]
    assert (found["verdict"], found["reproducer"]["rounds"]) == ("diverged", 1)


def test_mutants_are_shown_as_a_matrix(project):
    outcome = project.run("mutants -k intercept-half")
    assert (outcome.status, project.result()["cases"][0]["verdict"]) == (0, "diverged")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "xgb_lockstep", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "check-model" in shown.stdout
    assert "numpy" not in shown.stderr


def test_listing_cases_runs_none(project):
    outcome = project.run("run --list -k stump")
    assert (outcome.status, outcome.printed.strip()) == (0, f"{STUMP} One split.")
    assert not (project.root / "reports").exists()


def test_an_alias_reaches_the_candidate_under_its_short_name(project):
    assert project.run(f"run -k {STUMP} --param learning_rate=0.5").status == 0
    [case] = project.result()["cases"]
    assert (case["params"]["eta"], "learning_rate" in case["params"]) == (0.5, False)


def test_the_version_is_printed(project):
    outcome = project.run("--version")
    assert (outcome.status, outcome.printed.split()) == (
        0,
        ["xgb-lockstep", version("xgb-lockstep")],
    )
