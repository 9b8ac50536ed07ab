"""The installed command in processes of its own: workers, a cluster, limits and interruptions."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

COMMAND = [sys.executable, "-m", "cfcheck"]
SPEC = """
data people = "people.csv"
classifier approved = x + 2 * y >= 40
show at each people: distance(approved), y > old(y) □→ approved
check at people: approved -> (y < old(y) □→ approved)
check at people: y > old(y) □→ x >= 0
check at people: 1 / (x - 11) < 5
show at people: P(approved)
"""
# A model that says when it has been reached, and then never answers or waits for a word.
WAITING = """
import os, pathlib, time

def predict(x):
    here = pathlib.Path(__file__).parent
    if x == 11 and not (here / "go").exists():
        (here / "pid").write_text(str(os.getpid()))
        (here / "pid").replace(here / "reached")
        while not (here / "go").exists():
            time.sleep(0.02)
    return x > 5
"""
SLOW = 'data people = "people.csv"\nclassifier c : bool = load("model.py", function: "predict")\n'


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "people.csv").write_text("x,y\n" + "".join(f"{n * n % 23},{n % 17}\n" for n in range(150)) + "11,3\n")
    (tmp_path / "spec.cf").write_text(SPEC, encoding="utf-8")
    (tmp_path / "model.py").write_text(WAITING)
    (tmp_path / "slow.cf").write_text(SLOW + "check: true\nshow at each people: c\ncheck: true")
    return tmp_path


def start(folder, *arguments):
    return subprocess.Popen(
        [*COMMAND, *arguments], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def results(process):
    output, errors = process.communicate(timeout=120)
    assert "Traceback" not in errors
    return [result | {"seconds": 0} for result in json.loads(output)["results"]]


def wait_for(path):
    for _ in range(3000):
        if path.exists():
            return path.read_text()
        time.sleep(0.02)
    raise AssertionError(f"{path} never appeared")


def test_jobs_change_nothing(folder):
    alone, shared = (results(start(folder, "check", "spec.cf", "--format", "json", "-j", jobs)) for jobs in "12")
    assert [result["status"] for result in alone] == ["pass", "fail", "pass", "error", "pass"]
    assert shared == alone


def test_the_time_limit_ends_work_that_does_not_stop_by_itself(folder):
    process = start(folder, "check", "slow.cf", "--trust", "--timeout", "0.5", "--format", "json")
    assert [result["status"] for result in results(process)] == ["pass", "unknown", "pass"]
    assert process.returncode == 3


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("to_file", [False, True])
def test_an_interrupted_report_does_not_look_complete(folder, to_file):
    before = set(folder.iterdir())
    process = start(folder, "check", "slow.cf", "--trust", "--format", "csv", *["-o", "report.csv"] * to_file)
    wait_for(folder / "reached")
    process.send_signal(signal.SIGTERM if to_file else signal.SIGINT)
    output, _ = process.communicate(timeout=30)
    assert process.returncode == 130
    assert {path.name for path in set(folder.iterdir()) - before} <= {"reached", "__pycache__"}
    assert output == "" if to_file else output.endswith("INTERRUPTED: this output is incomplete\n")


def test_a_cluster_changes_nothing_even_when_it_loses_a_worker(folder):
    from distributed import LocalCluster

    expected = results(start(folder, "check", "spec.cf", "--format", "json"))
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=1, local_directory=str(folder / "dask"), **loopback) as cluster:
        remote = ["--format", "json", "--trust", "--cluster", cluster.scheduler_address]
        assert results(start(folder, "check", "spec.cf", *remote)) == expected

        process = start(folder, "check", "slow.cf", *remote)
        os.kill(int(wait_for(folder / "reached")), signal.SIGKILL)
        (folder / "go").touch()
        survived = results(process)
    assert [result["status"] for result in survived] == ["pass"] * 3
    assert survived == results(start(folder, "check", "slow.cf", "--trust", "--format", "json"))
