"""The checks that are written for a report with no code, each run against modules with and without the interface."""

import json
import re
import subprocess
import sys

import msgspec
import pytest

from vbisect.triage import survey_script
from vbisect.triage.api_checks import checks_between, checks_of_errors, words_to_survey
from vbisect.triage.reading.bug_report import read_bug_report
from vbisect.triage.survey import Survey

FORWARDS = "def _new(text): pass\ndef load(*arguments, **options):\n    options.pop('strict', 0)\n    _new(*arguments)"


def install(folder, files):
    """Return a folder in which `lib` is installed with these files."""
    (folder / "lib-1.0.dist-info").mkdir(parents=True)
    (folder / "lib-1.0.dist-info/RECORD").write_text("".join(f"lib/{name},,\n" for name in files))
    (folder / "lib").mkdir()
    for name, text in files.items():
        (folder / "lib" / name).write_text(text)
    return folder


def run(script, folder):
    return subprocess.run([sys.executable, "-S", "-c", script], cwd=folder, capture_output=True, text=True)


def survey(folder, words):
    with open(survey_script.__file__) as file:
        printed = run(f"{file.read()}\nmain('lib', {words!r})", folder).stdout
    return msgspec.convert(json.loads(printed.partition("survey: ")[2]), Survey)


@pytest.fixture
def checks(tmp_path):
    def find(text, old, new):
        """Return the checks of a report on the `new` code. Each may be that of `__init__.py`, or several files."""
        report = read_bug_report(f"# A title\n\n{text}")
        surveys = []
        for name, code in (("new", new), ("old", old)):
            files = code if isinstance(code, dict) else {"__init__.py": code}
            surveys.append(survey(install(tmp_path / name, files), words_to_survey(report.api)))
        return [*checks_of_errors(report.api.errors), *checks_between(report.api, report.symptom, *surveys)]

    return find


def outcome(check, folder):
    """Return whether a check passes, fails as it expects to, or cannot tell."""
    result = run(check.script, folder)
    if result.returncode == 0:
        return "pass"
    return "bug" if re.search(check.expects, result.stderr.splitlines()[-1]) else "other"


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        ("ImportError: cannot import name 'go' from 'lib' (lib.py)", "go = 1", ""),
        ("ImportError: cannot import name go", "def go(): pass", ""),
        ("No module named 'lib.extra'", {"__init__.py": "", "extra.py": ""}, ""),
        ("AttributeError: type object 'Box' has no attribute 'size'", "class Box: size = 1", "class Box: pass"),
        ("AttributeError: 'Mine' object has no attribute '_size'", "class Box: _size = 1", "class Box: pass"),
        ("got an unexpected keyword argument 'strict'", "def load(a, strict=1): pass", "def load(a): pass"),
        (
            "TypeError: Box.open() got an unexpected keyword argument 'mode'",
            "class Box:\n    def open(self, mode): pass",
            "class Box:\n    def open(self): pass",
        ),
        ("TypeError: go() missing 1 required positional argument: 'b'", "def go(a): 1 / 0", "def go(a, b): pass"),
        ("TypeError: go() takes 1 positional argument but 2 were given", "def go(*a): pass", "def go(a): pass"),
        ("`lib.compat.go` was removed", {"__init__.py": "", "compat.py": "def go(): pass"}, ""),
        ("`walk` is now in `lib.more`", "def walk(): pass", {"__init__.py": "", "more.py": "def walk(): pass"}),
        ("`Box` no longer has `_size`", "class Box: _size = 1", "class Box: pass"),
        ("They removed when from shift()", "def shift(a, when=0): pass", "def shift(a): pass"),
    ],
)
def test_a_check_passes_with_the_interface_and_fails_as_expected_without(checks, tmp_path, text, old, new):
    check = checks(text, old, new)[0]

    assert (outcome(check, tmp_path / "old"), outcome(check, tmp_path / "new")) == ("pass", "bug")


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        ("AttributeError: 'NoneType' object has no attribute 'sort_key'", "class Box: sort_key = 1", "class Box: pass"),
        ("AttributeError: 'Mine' object has no attribute 'name'", "class Box: name = 1", "class Box: pass"),
        ("TypeError: mine() got an unexpected keyword argument 'strict'", "def go(strict): pass", "def go(): pass"),
        ("`read_all` is slow", "def read_all(): pass", ""),
        ("`read_all` is missing a row\n\nValueError: no such row", "def read_all(): pass", ""),
        (
            "`read_all` no longer sorts",
            {"__init__.py": "def read_all(): pass", "old.py": "from lib import read_all"},
            "def read_all(): pass",
        ),
    ],
    ids=["built-in type", "plain word", "another function", "no removal", "another error", "only moved"],
)
def test_a_loss_that_the_report_is_not_about_gets_no_check(checks, text, old, new):
    assert checks(text, old, new) == []


def test_a_keyword_that_may_be_passed_on_cannot_be_judged(checks, tmp_path):
    (check,) = checks("got an unexpected keyword argument 'strict'", "def load(a, strict): pass", "def load(a): pass")

    assert outcome(check, install(tmp_path / "between", {"__init__.py": FORWARDS})) == "other"


def test_an_attribute_that_is_still_served_with_a_warning_is_there(checks, tmp_path):
    (check,) = checks("AttributeError: 'Box' object has no attribute 'size'", "class Box: size = 1", "class Box: pass")
    between = install(tmp_path / "between", {"__init__.py": "class Box:\n    def __getattr__(self, name): return 1"})

    assert outcome(check, between) == "pass"


def test_a_package_cannot_put_code_in_a_check():
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert({"members": [{"module": "lib\nimport os", "name": "go"}]}, Survey)
