"""Whatever fails, nothing wrong is shown or stored, and the next run gives the findings of an unbroken one."""

import base64
import errno
import itertools
import random
import signal
import sqlite3
import subprocess
import time

import pytest

import vbisect
from tests.support.project import finish
from vbisect.system.processes import Finished, Processes

PICTURE = ".F"


@pytest.fixture(autouse=True)
def _scenario(index, project):
    index.series("lib", ".A", requires=["dep"])
    index.series("dep", ".")
    project.set_up(repro="import dep, lib")


@pytest.fixture
def search(index, project, monkeypatch):
    """In this process, so that faults can be put in. Each search gets a cache of its own."""
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    monkeypatch.setattr("vbisect.search.repeats.confirming_runs", lambda seconds: 2)

    def search(cache):
        found = vbisect.run(
            "matrix.toml", "repro.py", default_index=index.url, cache_dir=project.root / str(cache), jobs=1
        )
        return (
            [(cell.outcome, cell.signature, cell.detail.packages) for cell in found.cells],
            found.boundaries,
            found.advice,
        )

    return search


def fail_each_in_turn(search, arm):
    """`arm(is_due)` plants a fault that strikes when `is_due()` says so."""
    expected, state = search("unbroken"), {}
    arm(lambda: next(state["calls"]) == state["due"])
    for due in range(1000):
        state.update(calls=itertools.count(), due=due)
        try:
            assert search(due) == expected
        except vbisect.MachineError:
            state["due"] = -1
            assert search(due) == expected
        if state["due"] == due and next(state["calls"]) <= due:
            return due
    return 0


@pytest.mark.parametrize("how", ["cannot start", "killed"])
@pytest.mark.lengthy
def test_every_subprocess_may_fail(search, monkeypatch, how):
    real = Processes.run

    def arm(is_due):
        def run(self, argv, **options):
            # A repro that is killed has really crashed, so only the tools are.
            if (how == "cannot start" or "repro.py" not in argv) and is_due():
                if how == "killed":
                    return Finished(-signal.SIGKILL, 0.1, "", "", "")
                raise OSError(errno.ENOMEM, "Cannot allocate memory")
            return real(self, argv, **options)

        monkeypatch.setattr(Processes, "run", run)

    assert fail_each_in_turn(search, arm) > 5


@pytest.mark.lengthy
def test_every_index_request_may_fail(search, index):
    def arm(is_due):
        index.intercept = lambda handler: is_due() and handler.answer(500)

    assert fail_each_in_turn(search, arm) > 5


@pytest.mark.lengthy
def test_every_store_write_may_fail(search, monkeypatch):
    class Failing(sqlite3.Connection):
        def execute(self, statement, *values):
            if statement.startswith(("INSERT", "DELETE")) and self.is_due():
                raise sqlite3.OperationalError("database or disk is full")
            return super().execute(statement, *values)

    def arm(is_due):
        Failing.is_due, connect = staticmethod(is_due), sqlite3.connect
        monkeypatch.setattr(
            sqlite3, "connect", lambda *arguments, **options: connect(*arguments, factory=Failing, **options)
        )

    assert fail_each_in_turn(search, arm) > 5


def test_kill_9_at_random_moments(index, project):
    index.series("app", "....")
    project.set_up("lib = '*'\napp = '*'", repro="import app, dep, lib")
    dice = random.Random(9)
    for _ in range(10):
        process = project.start("run", "matrix.toml", "repro.py", "--all")
        time.sleep(dice.uniform(0.3, 1.3))
        process.kill()
        process.communicate()

    assert project.run("--all").picture == "....FFFF"


SIGN_IN = b"<html><form action='/login'><a href='/help'>Help</a></form></html>"
FAULTS = {
    "401": lambda handler: handler.answer(401),
    "403": lambda handler: handler.answer(403),
    "429": lambda handler: handler.answer(429, headers=[("Retry-After", 1)]),
    "500": lambda handler: handler.answer(500),
    "truncated": lambda handler: handler.answer(200, b'{"files": [', "application/vnd.pypi.simple.v1+json", length=999),
    "stall": lambda handler: time.sleep(3) or True,
    "sign-in page": lambda handler: handler.answer(200, SIGN_IN),
}


@pytest.mark.parametrize("path", ["/simple/lib/", "/simple/dep/", "/files/dep"])
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.lengthy
def test_a_fault_of_the_index_is_exit_4_and_leaves_no_trace(index, project, fault, path):
    index.intercept = lambda handler: handler.path.startswith(path) and FAULTS[fault](handler)

    broken = project.run(env={"UV_HTTP_TIMEOUT": "1"})
    index.intercept = lambda handler: False

    assert (broken.code, broken.stdout) == (4, ""), broken.stderr
    assert project.run().picture == PICTURE


def test_a_refused_dependency_does_not_send_the_resolver_back_to_an_older_release(index, project):
    index.publish("helper", "1.0")
    index.publish("helper", "2.0", requires=["private"])
    index.publish("private", "1.0")
    index.intercept = lambda handler: handler.path == "/simple/private/" and handler.answer(200, SIGN_IN)

    assert project.run("--with", "helper").code == 4


def test_retry_after_is_waited_out(index, project):
    refused = []
    index.intercept = lambda handler: not refused and not refused.append(1) and FAULTS["429"](handler)

    assert project.run(env={"UV_HTTP_RETRIES": "2"}).picture == PICTURE


def test_an_html_only_index(index, project):
    index.html_only = True

    result = project.run()

    assert (result.picture, result.report["resolve"]) == (PICTURE, "today")
    assert "no upload times" in result.report["notes"][0]


@pytest.mark.parametrize("through", ["url", "netrc", "named index"])
def test_logins_work_and_no_secret_is_shown_or_stored(index, project, through):
    password, token = "hunter2-password", "abcdef-token-value"
    expected = "Basic " + base64.b64encode(f"me:{password}".encode()).decode()
    index.intercept = lambda handler: handler.headers["Authorization"] != expected and handler.answer(401)
    project.set_up(f"lib = '*'\n[env]\nAPI_KEY = '{token}1'", repro="import os; print(os.environ); import dep, lib")
    env = {"MY_TOKEN": f"{token}2"} | {
        "url": {"UV_DEFAULT_INDEX": index.url.replace("//", f"//me:{password}@")},
        "netrc": {"NETRC": str(project.write("../netrc", f"machine 127.0.0.1 login me password {password}"))},
        "named index": {
            "UV_DEFAULT_INDEX": f"my-corp={index.url}",
            "UV_INDEX_MY_CORP_USERNAME": "me",
            "UV_INDEX_MY_CORP_PASSWORD": password,
        },
    }[through]

    result = project.run("-v", "-o", "../out.md", "-o", "../out.html", env=env)
    index.intercept = lambda handler: handler.answer(500)
    broken = project.run("--refresh", env=env)

    assert (result.picture, broken.code) == (PICTURE, 4)
    kept = b"".join(
        path.read_bytes() for path in [*project.cache.rglob("*"), *project.root.glob("out.*")] if path.is_file()
    )
    for secret in (password, token):
        assert secret not in result.stdout + result.stderr + broken.stderr
        assert secret.encode() not in kept


@pytest.mark.lengthy
def test_a_full_disk(project):
    project.cache.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=4k", "tmpfs", project.cache], capture_output=True
    ).returncode:
        pytest.skip("only root may mount a small disk")
    try:
        codes = []
        for size in range(40, 4000, 80):
            subprocess.run(["mount", "-o", f"remount,size={size}k", project.cache], check=True)
            codes.append((result := project.run()).code)
            if result.code != 4:
                break
        assert codes[0] == 4 and (result.code, result.picture) == (0, PICTURE)
        subprocess.run(["mount", "-o", "remount,ro", project.cache], check=True)
        assert "--cache-dir" in project.run().stderr
    finally:
        subprocess.run(["umount", "--lazy", project.cache], check=True)


def test_a_cache_that_cannot_be_written(project):
    result = project.run("--cache-dir", "repro.py/cache")

    assert result.code == 4 and "--cache-dir" in result.stderr


@pytest.mark.parametrize("start", [0, 4096])
def test_a_corrupt_store_is_set_aside(project, start):
    project.run()
    store = project.cache / "vbisect-results.sqlite"
    damaged = store.read_bytes()[:start].ljust(store.stat().st_size, b"\xff")
    store.write_bytes(damaged)

    result = project.run()

    assert result.picture == PICTURE and "set aside" in result.report["warnings"][0]
    assert [path.read_bytes() for path in project.cache.glob("*.damaged-*[0-9]")] == [damaged]


def test_a_store_from_a_newer_version_is_left_alone(project):
    project.cache.mkdir()
    store = project.cache / "vbisect-results.sqlite"
    connection = sqlite3.connect(store)
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    before = store.read_bytes()

    result = project.run()

    assert result.code == 4 and "newer vbisect" in result.stderr
    assert store.read_bytes() == before


def test_two_processes_on_one_cache(project):
    processes = [project.start("run", "matrix.toml", "repro.py", "--format", "json") for _ in range(2)]

    assert [finish(process).picture for process in processes] == [PICTURE] * 2
