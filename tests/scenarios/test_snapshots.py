"""The whole output of each command on a toy case. `VBISECT_UPDATE_SNAPSHOTS=1` writes it anew."""

import os
import platform
import re
import shlex

import pytest

from tests.support import wheels
from tests.support.index import date_of
from tests.support.project import PYTHON, ROOT, Project
from tests.support.repository import Repository

SNAPSHOTS = ROOT / "tests/snapshots"
QUESTION = "matrix.toml repro.py -j1"
DATES = f"-r requirements.txt --good {date_of(15)} --bad {date_of(55)}"
COMMANDS = {
    "run": f"run {QUESTION}",
    "run-decoy": f"run -p {PYTHON} -P other --with lib repro.py --all",
    "run-nothing-passes": f"run -p {PYTHON} -P 'lib>=4,<6' repro.py",
    "run-cut-short": f"run -p {PYTHON} -P 'lib>=3,<5' repro.py --max-runs 2",
    "plan": "plan matrix.toml",
    "show": "show matrix.toml repro.py lib==4.0",
    "pin": f"pin {QUESTION} --file requirements.txt",
    "pin-check": f"pin {QUESTION} --file requirements.txt --check",
    "pin-write": f"pin {QUESTION} --file requirements.txt --write",
    "bounds": f"bounds -r floors.txt -p {PYTHON} repro.py -j1",
    "bounds-write": f"bounds -r floors.txt -p {PYTHON} repro.py -j1 --write",
    "verify": f"verify {QUESTION} --fix lib=lib-9.0-py2.py3-none-any.whl",
    "blame": f"blame --good good.txt --bad bad.txt -p {PYTHON} repro.py -j1",
    "blame-by-date": f"blame {DATES} -p {PYTHON} repro.py -j1",
    "blame-write": f"blame {DATES} -p {PYTHON} repro.py -j1 --write",
    "blame-swapped": f"blame --good bad.txt --bad good.txt -p {PYTHON} repro.py",
    "upgrade": f"upgrade -r good.txt -p {PYTHON} repro.py -j1",
    "triage": f"triage bug.md -p {PYTHON} -j1",
    "commits": f"commits --repo ../history --good v1.0 --bad v2.0 -p {PYTHON} repro.py -j1",
}
WITHOUT_A_REPORT = {
    "init": "init report.txt",
    "shell": "shell matrix.toml lib==3.0 -- python -c 'import lib; print(lib.VERSION)'",
    **{f"help-{name}": f"{name} --help" for name in ("run", "plan", "show", "shell", "pin", "verify", "blame")},
    **{f"help-{name}": f"{name} --help" for name in ("bounds", "upgrade", "commits", "triage", "init", "report")},
    "help-cache": "cache --help",
    "help": "--help",
}
# What differs between two machines or two moments.
INCIDENTAL = [
    (re.escape(platform.python_version()), "3.X.Y"),
    (re.escape(PYTHON), "3.X"),
    (rf"\w+ {platform.machine()}", "PLATFORM"),
    (r'(uv"?:? "?)\d[\d.]+', r"\1N"),
    (r'("seconds": |took )[\d.]+', r"\1N"),
    (r'("(?:runs|failures|reused)": )[1-9]\d*', r"\1N"),
    (r' *"built": \d+,\n', ""),
    (r"    \^+(\n|\\n)  (?=  )|(?<=\\n)    \^+\\n", ""),
]


@pytest.fixture(autouse=True)
def _toy_case(index, project, monkeypatch):
    source = ["Project-URL: Source, https://github.com/example/lib"]
    index.series("lib", ".?.AA.", headers=source)
    index.series("other", "......")
    project.set_up()
    project.write("requirements.txt", "lib>=1\nother\n")
    project.write("floors.txt", "lib>=4\nother>=2\n")
    project.write("good.txt", "lib==1.0\nother==1.0\n")
    project.write("bad.txt", "lib==5.0\nother==2.0\n")
    project.write("report.txt", "lib 4.0 fails on Python 3.9.1, but lib 3.0 works")
    project.write("bug.md", "# `ValueError: the bug` with lib 5.0\n```\nimport lib\n```")
    project.write(*wheels.wheel("lib", "9.0"))
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", f"{date_of(1)}T00:00:00Z")
    history = Repository(project.root / "history")
    for number, code in enumerate(["", "", "1 / 0", "1 / 0"]):
        history.commit(f"step {number}", {"lib.py": code} if number else wheels.source_tree("lib", "9.0"))
        if number in (0, 3):
            history.git("tag", "v2.0" if number else "v1.0")


def compare(name, text, project):
    text = text.replace(str(project.root), "ROOT")
    for pattern, replacement in INCIDENTAL:
        text = re.sub(pattern, replacement, text)
    hashes = dict.fromkeys(re.findall(r"\b[0-9a-f]{10}(?=[0-9a-f]{30}\b)", text))
    for number, start in enumerate(hashes):
        text = re.sub(rf"{start}[0-9a-f]*", f"COMMIT{number}", text)
    file = SNAPSHOTS / f"{name}.txt"
    if os.environ.get("VBISECT_UPDATE_SNAPSHOTS"):
        file.write_text(text)
    assert text == file.read_text()


@pytest.mark.parametrize("name", COMMANDS)
def test_reports(project, name):
    command, *words = shlex.split(COMMANDS[name])

    result = project.vbisect(command, "-q", "-o", "../a.md", "-o", "../a.json", *words, env={"COLUMNS": "200"})

    written = [(project.root / file).read_text() for file in ("a.md", "a.json")]
    compare(name, "\n".join([f"exit {result.code}", result.stderr + result.stdout, *written]), project)


@pytest.mark.parametrize("name", WITHOUT_A_REPORT)
def test_other_output(project, name):
    if name.startswith("help-") and PYTHON not in ("3.11", "3.12"):
        pytest.skip("argparse lays flags out differently from Python 3.13")

    result = project.vbisect(*shlex.split(WITHOUT_A_REPORT[name]), env={"COLUMNS": "120"})

    compare(name, f"exit {result.code}\n{result.stderr}{result.stdout}", project)


SUITE = """
import toy
def test_green(): pass
def test_always_red(): assert 0
def test_first(): assert toy.N < 3, "too high"
def test_second(): assert toy.N < 3, "too high"
"""


@pytest.mark.pypi
def test_the_blame_of_a_suite(tmp_path_factory):
    suite = Project(tmp_path_factory.mktemp("suite"))
    for number in range(1, 5):
        file, content = wheels.wheel("vbisect-toy", f"{number}.0", files={"toy.py": f"N = {number}"})
        suite.write(f"../wheels/{file}", content)
    suite.write("good.txt", "vbisect-toy==1.0")
    suite.write("bad.txt", "vbisect-toy==4.0")
    suite.write("test_a.py", SUITE)
    words = f"blame -q -j1 --good good.txt --bad bad.txt -f ../wheels -p {PYTHON} -- pytest"

    result = suite.vbisect(*words.split(), env={"COLUMNS": "200"})

    compare("blame-suite", f"exit {result.code}\n{result.stdout}", suite)
