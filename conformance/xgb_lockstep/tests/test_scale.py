"""However a run is shared out, its result is that of the plain run."""

import json
import shutil

import pytest
from distributed import Client, LocalCluster

from xgb_lockstep.tests.project import GAMMA, STUMP, Project

RUN = f"run -k {GAMMA} -k {STUMP} -k sampling/rows -k missing/informative -k binary/rare-class"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("scale")).settle()
    assert project.run(f"{RUN} --out plain").status == 1
    for index in (1, 2):
        project.run(f"{RUN} --shard {index}/2 --out shard{index}")
    return project


def timeless(result):
    return result | {"cases": [case | {"seconds": 0} for case in result["cases"]]}


def assert_same_as_plain(project, command):
    outcome = project.run(f"{command} --out shared")
    assert outcome.status == 1, outcome.printed
    assert timeless(project.result("shared")) == timeless(project.result("plain"))
    shutil.rmtree(project.root / "shared")


def test_jobs(project):
    assert_same_as_plain(project, f"{RUN} --jobs 2")


def test_dask_with_two_workers(project):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **local) as cluster:
        assert_same_as_plain(project, f"{RUN} --dask {cluster.scheduler_address}")
        with Client(cluster) as client:
            done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(done) == 2
    assert all(done.values())


def test_shards(project):
    assert [len(project.result(f"shard{index}")["cases"]) for index in (1, 2)] == [3, 2]
    assert_same_as_plain(project, "merge shard2 shard1/result.json")


def test_a_stored_result_renders_the_same_again(project):
    assert project.run("report plain --out again").status == 1
    for file in (project.root / "plain").iterdir():
        assert file.read_bytes() == (project.root / "again" / file.name).read_bytes()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("merge shard1", "shard 2/2 is missing"),
        ("merge shard1 shard2 shard1", "shard 1/2 is given more than once"),
        ("merge shard1 shard3", "cannot read shard3"),
        ("merge shard1 plain", "only results of `run --shard i/n`"),
        (f"{RUN} --shard 0/2", "with i from 1 to n"),
        (f"{RUN} --shard 1/6", "only 5 cases"),
    ],
)
def test_shards_that_are_not_the_whole_are_refused(project, command, message):
    project.refuses(command, message)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"candidate": "another:train"}, "different candidates"),
        ({"reference": {"version": "2.1.4"}}, "different xgboost versions"),
        ({"strict": True}, "different settings of --strict"),
        ({"shard": {"index": 2, "count": 2, "case_ids": [GAMMA]}}, "different lists of cases"),
        ({"cases": []}, "no shard has the case"),
    ],
)
def test_shards_of_different_runs_are_refused(project, changes, message):
    project.write("altered.json", json.dumps(project.result("shard2") | changes))
    project.refuses("merge shard1 altered.json", message)
