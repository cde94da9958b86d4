"""A real Dask scheduler, and workers with caches of their own."""

import json
import os
import subprocess
import sys

import psutil
import pytest

from tests.support import wheels
from tests.support.project import finish, wait_until

# Dask's own start-up hook, used to make one worker claim another platform.
PRETEND = "import platform; platform.machine = lambda: 'other'"


@pytest.fixture
def cluster(project, tmp_path):
    started, elsewhere = [], tmp_path / "elsewhere"
    elsewhere.mkdir()

    def start(*arguments, cache=""):
        variables = project.variables | {"VBISECT_CACHE_DIR": str(tmp_path / cache)}
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        started.append(subprocess.Popen(command, cwd=elsewhere, env=variables, stderr=subprocess.PIPE, text=True))
        ready = "Scheduler at" if arguments[0] == "scheduler" else "Registered to"
        next(line for line in started[-1].stderr if ready in line)
        return started[-1]

    file = tmp_path / "scheduler.json"
    start("scheduler", "--port", "0", "--scheduler-file", file)
    wait_until(lambda: file.exists() and file.read_text())
    address = json.loads(file.read_text())["address"]
    yield address, lambda cache, *flags: start("worker", address, "--no-nanny", "--nthreads", "1", *flags, cache=cache)
    for process in started:
        process.kill()
        process.communicate()


def answer(result):
    return result.picture, result.turns, result.signatures, result.report["advice"]


@pytest.mark.lengthy
def test_the_findings_are_those_of_a_local_run_though_a_worker_is_killed(index, project, cluster, tmp_path):
    address, add_worker = cluster
    workers = [add_worker("one"), add_worker("two")]
    add_worker("foreign", "--preload", PRETEND)
    index.series("lib", "....AA..SS")
    project.write("big.bin", os.urandom(3 << 20))
    project.write("helper.py", "import os; assert os.path.getsize('big.bin') == 3 << 20")
    project.write(*wheels.wheel("mine", "1.0"))
    victim = project.shared("victim")
    project.set_up(settings="with = ['./mine-1.0-py2.py3-none-any.whl']", repro=f"""
        import importlib.metadata, os, time, helper, mine
        if importlib.metadata.version("lib") == "5.0" and not os.path.exists({str(victim)!r}):
            open({str(victim)!r}, "w").write(str(os.getpid()))
            time.sleep(600)
        import lib
    """)  # fmt: skip
    process = project.start("run", "matrix.toml", "repro.py", "--format", "json", "--cluster", address)
    wait_until(lambda: process.poll() is not None or (victim.exists() and victim.read_text()))
    repro = psutil.Process(int(victim.read_text()))

    next(worker for worker in workers if worker.pid in [parent.pid for parent in repro.parents()]).kill()
    remote = finish(process)

    assert not repro.is_running()
    assert not list(project.cache.rglob("pyvenv.cfg")) and not list((tmp_path / "foreign").rglob("pyvenv.cfg"))
    assert all(list((tmp_path / name).rglob("pyvenv.cfg")) for name in ("one", "two"))
    assert "1 workers are left out" in remote.report["warnings"][0]
    assert project.run("--cluster", address).report["stats"]["reused"] > 0
    assert answer(remote) == answer(project.run())


def test_a_local_cluster(index, project):
    index.series("lib", "..AA")
    project.set_up(repro="import os; assert 'MALLOC_TRIM_THRESHOLD_' not in os.environ; import lib")

    assert project.run("--cluster", "local").picture == "..FF"
