"""The installed command in processes of its own: workers, a cluster, limits and interruptions."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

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


def start(folder, *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE):
    return subprocess.Popen([*COMMAND, *arguments], cwd=folder, stdout=stdout, stderr=stderr, text=True)


def local_cluster(folder, workers):
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    return LocalCluster(n_workers=workers, threads_per_worker=1, local_directory=str(folder / "dask"), **loopback)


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
    expected = results(start(folder, "check", "spec.cf", "--format", "json"))
    with local_cluster(folder, 2) as cluster:
        remote = ["--format", "json", "--trust", "--cluster", cluster.scheduler_address]
        assert results(start(folder, "check", "spec.cf", *remote)) == expected

        process = start(folder, "check", "slow.cf", *remote)
        os.kill(int(wait_for(folder / "reached")), signal.SIGKILL)
        (folder / "go").touch()
        survived = results(process)
    assert [result["status"] for result in survived] == ["pass"] * 3
    assert survived == results(start(folder, "check", "slow.cf", "--trust", "--format", "json"))


@pytest.mark.parametrize(("lost", "cause"), [("worker", "lost all its workers"), ("scheduler", "cluster was lost")])
def test_a_cluster_with_nothing_left_gives_unknown(folder, lost, cause):
    import dask

    with ExitStack() as closing, local_cluster(folder, 1) as cluster:
        remote = ["--format", "json", "--trust", "--timeout", "2", "--cluster", cluster.scheduler_address]
        process = start(folder, "check", "slow.cf", *remote)
        wait_for(folder / "reached")
        if lost == "worker":
            cluster.sync(cluster.workers[0].close, timeout=0.1)
        else:
            cluster.sync(cluster.scheduler.close)
        found = results(process)
        (folder / "go").touch()
        closing.enter_context(dask.config.set({"distributed.comm.timeouts.connect": "0.1s"}))
    assert [result["status"] for result in found] == ["pass", "unknown", "unknown"]
    assert all(cause in result["message"] for result in found[1:])
    assert process.returncode == 3


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_worker_that_is_killed_in_a_streamed_table(folder):
    (folder / "people.csv").write_text("x\n" + "1\n" * 10_000 + "11\n")
    process = start(folder, "check", "slow.cf", "--trust")
    printed = []
    reader = threading.Thread(target=lambda: printed.extend(process.communicate(timeout=120)))
    reader.start()
    os.kill(int(wait_for(folder / "reached")), signal.SIGKILL)
    reader.join()
    assert "ended unexpectedly, perhaps for lack of memory, after 10,000 of 10,001 members" in printed[0]
    assert "no members" not in printed[0]
    assert (printed[0].count("people["), process.returncode) == (10_000, 3)


def test_a_worker_that_dies_while_loading_gives_unknown(folder):
    (folder / "model.py").write_text("import os\nos._exit(9)\n")
    process = start(folder, "check", "slow.cf", "--trust", "--format", "json")
    assert [(result["verb"], result["status"]) for result in results(process)] == [("load", "unknown")]
    assert process.returncode == 3


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", [["check", "specs/basics/loan.cf"], ["--help"]])
def test_a_full_disk(folder, arguments):
    with Path("/dev/full").open("w") as full:
        process = start(folder, *arguments, stdout=full)
        assert process.communicate(timeout=60)[1].endswith("error: cannot write the output: No space left on device\n")
        assert process.returncode == start(folder, *arguments, stdout=full, stderr=full).wait(60) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX pipes")
def test_a_closed_pipe(folder):
    reading, writing = os.pipe()
    os.close(reading)
    process = start(folder, "check", "specs/basics/loan.cf", stdout=writing)
    os.close(writing)
    assert (process.communicate(timeout=60)[1], process.returncode) == ("", 141)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
def test_a_closed_standard_error(folder):
    command = ["sh", "-c", '"$@" 2>&-', "sh", *COMMAND, "check", "specs/basics/loan.cf"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout.endswith("passed\n")) == (0, True)


HARD_PROBLEMS = """
import itertools, os, signal, subprocess
from cfcheck.explain import sets
from cfcheck.prove.gates import Gates
from pysat.examples.genhard import PHP
from pysat.solvers import Minisat22

signal.signal(signal.SIGINT, signal.default_int_handler)
circuit, clauses = Gates(), PHP(14).clauses
for clause in clauses:
    circuit.require([literal + (1 if literal > 0 else -1) for literal in clause])
solver = Minisat22(bootstrap_with=clauses)
for work in (
    lambda: circuit.solve([]),
    lambda: sets._guess(solver, [], 1, sets.SetIndex()),
    lambda: [next(sets._rising_limits(2**300 - 1, Minisat22())) for _ in itertools.count()],
):
    try:
        subprocess.Popen(["sh", "-c", f"sleep 0.1; kill -INT {os.getpid()}"])
        work()
    except KeyboardInterrupt:
        print("interrupted")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_inside_a_sat_call_is_a_keyboard_interrupt_every_time():
    done = subprocess.run([sys.executable, "-c", HARD_PROBLEMS], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("interrupted\n" * 3, "")
