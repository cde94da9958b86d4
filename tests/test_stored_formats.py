"""What users stored with a released format opens, whole, in every later release. Add samples; never edit one."""

import contextlib
import json
import sqlite3

import vbisect
from tests.support.project import ROOT
from vbisect.model.environment import Environment
from vbisect.model.interpreter import Interpreter
from vbisect.model.repro import InputFile, Repro, Run
from vbisect.store import Store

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


def test_the_keys_of_format_1():
    python = Interpreter("/python", "3.9.18", "3.9.18 (main)", "cp39", ("linux_x86_64",), ())
    repro = Repro(("python", "repro.py"), (InputFile("repro.py", "/repro.py", "00", (1, 1)),), subjects=("lib",))

    assert (Environment(python, {"lib": "1.0"}, {"lib": "00"}).key, repro.key) == (
        "11832afd1d994827f88e4e71",
        "d5638fb1a1939b72f002ba01",
    )
