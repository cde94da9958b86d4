"""What users stored with a released format opens, whole, in every later release. Add samples; never edit one."""

import contextlib
import json
import sqlite3
from datetime import UTC, datetime

import msgspec
import pytest

import vbisect
from tests.support.project import ROOT
from vbisect.execution.store import Store
from vbisect.model.environment import Environment, Wheel
from vbisect.model.fingerprint import fingerprint
from vbisect.model.interpreter import Interpreter
from vbisect.model.repro import Repro, Run, Script
from vbisect.model.request import Request
from vbisect.model.rules import Reserved, Rules

DATA = ROOT / "tests/data"


def test_a_report_of_schema_1():
    findings = vbisect.load(DATA / "report-1.json")

    assert json.loads(vbisect.render(findings, "json")) == json.loads((DATA / "report-1.json").read_text())
    assert "FuseConsecutiveSqueezes" in vbisect.render(findings)


def test_a_store_of_format_1(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "store")) as connection:
        connection.executescript((DATA / "store-1.sql").read_text())

    with contextlib.closing(Store(tmp_path / "store")) as store:
        assert store.runs("key") == [Run(-11, 0.5, 120, signal="SIGSEGV", stderr="boom")]
        assert store.visits("search") == [{"lib": "1.0"}]


def test_a_run_with_every_field_of_the_first_release(tmp_path):
    sample = (DATA / "run-1.json").read_bytes()
    with contextlib.closing(sqlite3.connect(tmp_path / "store")) as connection, connection:
        connection.executescript((DATA / "store-1.sql").read_text())
        connection.execute("INSERT INTO runs (key, made, run) VALUES ('whole', 0, ?)", [sample])

    with contextlib.closing(Store(tmp_path / "store")) as store:
        (run,) = store.runs("whole")

    fields = json.loads(msgspec.json.encode(run))
    del fields["tests"]["is_complete"], fields["tests"]["is_printed"]  # added since, and written even when false
    assert fields == json.loads(sample)


@pytest.mark.slow
def test_every_row_of_format_1_survives_a_search(index, project):
    index.series("lib", ".A")
    project.set_up()
    project.cache.mkdir()
    with contextlib.closing(sqlite3.connect(project.cache / "vbisect-results.sqlite")) as connection:
        connection.executescript((DATA / "store-1.sql").read_text())
        before = {line for line in connection.iterdump() if line.startswith("INSERT")}

        assert project.run().picture == ".F"
        assert before and before < set(connection.iterdump())


def test_keys_stay_as_they_are():
    python = Interpreter("/python", "3.9.18", "3.9.18 (main)", "cp39", ("linux_x86_64",), ())
    repro = Repro(("python", "repro.py"), Script("repro.py", b"import lib"), "/anywhere", subjects=("lib",))
    request = Request(
        python,
        requirements=("lib==1.0", "pytest"),
        constraints=("dep<2",),
        cutoff=datetime(2023, 6, 1, tzinfo=UTC),
        undated=("pytest",),
        forced=("lib",),
        preferred={"dep": "1.5"},
        wheels=(Wheel("app", "0.1", "/app.whl", "00"),),
        exact=True,
        rules=Rules((Reserved("app", "pyproject.toml", "is this project"),), ("dep>=1",)),
    )

    assert Environment(python, {"lib": "1.0"}, {"lib": "00"}).key == "11832afd1d994827f88e4e71"
    assert repro.key == "3dc8b44f2960e36ee1ab1774"
    assert fingerprint(request) == "84aca4938c6cc9a3c630ede9"
