import io
import json
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from xgb_lockstep.tests.project import FINDING, GAMMA, STUMP, Project

COMMITTED = Path(__file__).parents[3] / "fixtures" / "traces"
WITHOUT_XGBOOST = """
import sys
sys.modules.update(xgboost=None, shap=None)  # Importing either now raises.
from xgb_lockstep.cli import main
main()
"""


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path).settle()
    assert project.run(f"record -k {GAMMA}").status == 0
    return project


@pytest.fixture
def trace(project):
    return project.root / "traces" / "regression+gamma.trace"


def rewrite(trace, name, change):
    with ZipFile(trace) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with ZipFile(trace, "w") as archive:
        for member, contents in members.items():
            archive.writestr(member, change(contents) if member == name else contents)


def about(**changes):
    return lambda text: json.dumps(json.loads(text) | changes)


def test_the_engine_matches_the_committed_traces_without_xgboost(tmp_path):
    command = [sys.executable, "-c", WITHOUT_XGBOOST, "run", "--replay", COMMITTED, "--strict"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    cases = Project(tmp_path).result()["cases"]
    assert len(cases) == len(list(COMMITTED.glob("*.trace"))) >= 7
    for case in cases:
        assert all(check["compared"] for check in case["checks"].values())
        assert case["checks"]["leaves"]["verdict"] == "identical" or sys.platform != "linux"


def test_a_replay_finds_what_a_live_run_finds(project):
    project.run(f"record -k {STUMP}")
    assert project.run(f"run -k {GAMMA} -k {STUMP} --out live").status == 1
    assert project.run("run --replay traces --out replayed").status == 1
    live, replayed = (project.result(out)["cases"] for out in ("live", "replayed"))
    for name in ("verdict", "first_divergence"):
        assert [case[name] for case in live] == [case[name] for case in replayed]
    assert replayed[1]["findings"][0]["id"] == FINDING


def test_a_users_file_can_be_recorded_until_it_changes(project):
    project.write("rows.csv", "x,y\n1,0.5\n2,1.5\n3,4\n")
    chosen = "--data rows.csv --target y --rounds 2"
    assert project.run(f"record {chosen}").status == 0
    assert project.run(f"run {chosen} --replay traces").status == 0
    project.write("rows.csv", "x,y\n1,0.5\n2,1.5\n3,5\n")
    project.refuses(f"run {chosen} --replay traces", "is stale")


def test_other_parameters_or_cases_are_refused(project):
    project.refuses("run --replay traces --param eta=0.1", "is stale")
    project.refuses(f"run --replay traces -k {STUMP}", f"no recording of {STUMP}")
    project.refuses("run --replay nowhere", "holds no recordings")
    assert not (project.root / "reports").exists()


@pytest.mark.parametrize("kept", [0, 20, 2000, -1])
def test_a_truncated_trace_is_refused_and_can_be_recorded_again(project, trace, kept):
    whole = trace.read_bytes()
    trace.write_bytes(whole[:kept])
    project.refuses("run --replay traces", "truncated")
    project.run(f"record -k {GAMMA}")
    assert trace.read_bytes() == whole


def test_a_changed_byte_is_refused(project, trace):
    damaged = bytearray(trace.read_bytes())
    damaged[damaged.index(b"rounds/0.npy") + 60] ^= 1
    trace.write_bytes(damaged)
    project.refuses("run --replay traces", "damaged")


def test_a_pickle_is_never_loaded(project, trace):
    np.save(pickled := io.BytesIO(), np.array([{}]))
    rewrite(trace, "intercept.npy", lambda _: pickled.getvalue())
    project.refuses("run --replay traces", "allow_pickle=False")


def test_another_format_or_a_mix_of_versions_is_refused(project, trace):
    other = shutil.copy(trace, trace.with_stem("other"))
    rewrite(other, "about.json", about(xgboost="2.1.4"))
    project.refuses("run --replay traces", "mixes recordings of xgboost 2.1.4 and")
    rewrite(other, "about.json", about(format=2))
    project.refuses("run --replay traces", "has format 2")


def test_recording_spares_files_that_are_not_ours(project, trace):
    trace.write_text("my notes")
    project.refuses(f"record -k {GAMMA}", "is no recording")
    project.refuses(f"record -k {GAMMA} --out pyproject.toml", "cannot write")
    assert trace.read_text() == "my notes"
