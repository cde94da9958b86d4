"""A user's folder, and the real command run in it."""

import functools
import json
import os
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import pytest

from vbisect.system.cache import Cache
from vbisect.system.interpreters import Interpreters
from vbisect.system.processes import Processes

ROOT = Path(__file__).parents[2]
PYTHON = "{}.{}".format(*sys.version_info)
MARKS = {"pass": ".", "conflict": "x", "uninstallable": "?", "skip": "s", "excluded": "-", "unknown": "_"}
MARKS |= {"fail": "F", "crash": "S", "timeout": "T"}
_VALIDATOR = jsonschema.Draft202012Validator(json.loads((ROOT / "docs/report.schema.json").read_text()))


@dataclass
class Result:
    """How one call of vbisect ended, with short views of its JSON report."""

    code: int
    stdout: str
    stderr: str

    @functools.cached_property
    def report(self):
        """Return the JSON report on stdout."""
        assert self.stdout.startswith("{"), self.stderr
        report = json.loads(self.stdout)
        _VALIDATOR.validate(report)  # so every scenario also holds its report to the published schema
        return report

    @property
    def picture(self):
        """Return one mark for each cell, as in "..FF"."""
        return "".join(MARKS[cell["outcome"]] for cell in self.report["cells"])

    @property
    def turns(self):
        """Return each boundary as its change, and the releases before and after it."""
        turns = []
        for boundary in self.report["boundaries"]:
            axis = boundary["axis"]
            turns.append((boundary["change"], boundary["before"][axis], boundary["after"][axis]))
        return turns

    @property
    def signatures(self):
        """Return the distinct failure signatures, sorted."""
        return sorted({cell["signature"] for cell in self.report["cells"]} - {""})

    @property
    def runs(self):
        """Return how many times the repro ran."""
        return self.report["stats"]["runs"]

    @property
    def words(self):
        """Return the text on stdout on one line, however it was wrapped."""
        return " ".join(self.stdout.split())

    def packages(self, position):
        """Return the packages of the cell at this position."""
        return self.report["cells"][position]["detail"]["packages"]


class Project:
    """A folder to work in, with a cache of its own. Given `index_url`, vbisect sees that index alone."""

    def __init__(self, root, index_url=None):
        self.root = root
        self.folder = root / "project"
        self.cache = root / "cache"
        self.folder.mkdir()
        self._flags = []
        self.asks_why = False  # as `blame` and `triage` do by default, which costs runs that most tests have no use for
        self.variables = {**os.environ, "VBISECT_CACHE_DIR": str(self.cache), "UV_PYTHON_DOWNLOADS": "never"}
        self.variables.pop("COLUMNS", None)
        if index_url:
            self.variables = {name: value for name, value in self.variables.items() if not name.startswith("PIP_")}
            self.variables |= {"UV_DEFAULT_INDEX": index_url, "PIP_CONFIG_FILE": os.devnull, "UV_HTTP_RETRIES": "0"}

    def write(self, name, text):
        """Write a file, without the indent that its text has in the test, and return its path."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(text, str):
            text = textwrap.dedent(text).lstrip("\n").encode()
        path.write_bytes(text)
        return path

    def shared(self, name):
        """Return a path that runs can really write to, by a `--writable` that every later command gets."""
        folder = self.root / "shared"
        folder.mkdir(exist_ok=True)
        self._flags = ["--writable", folder]
        return folder / name

    def set_up(self, packages="lib = '*'", settings="", repro="import lib", python=f"'{PYTHON}'"):
        """Write matrix.toml and repro.py."""
        if python:
            settings = f"python = {python}\n{settings}"
        self.write("matrix.toml", f"{settings}\n[packages]\n{packages}\n")
        self.write("repro.py", repro)

    def start(self, *arguments, env=(), prefix=(sys.executable, "-m", "vbisect"), **options):
        """Start vbisect in the folder, and return its process."""
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.folder}
        if arguments and arguments[0] not in ("cache", "report", "plan"):
            arguments = (arguments[0], *self._flags, *arguments[1:])
        if arguments and arguments[0] in ("blame", "triage") and not self.asks_why:
            arguments = (arguments[0], "--no-why", *arguments[1:])
        return subprocess.Popen(
            [*prefix, *map(str, arguments)], env=self.variables | dict(env), text=True, **(streams | options)
        )

    def vbisect(self, *arguments, stdin="", **options):
        """Run vbisect to its end, and return the `Result`."""
        return finish(self.start(*arguments, **options), stdin)

    def json(self, command, *arguments, **options):
        """Return the `Result` of a command with `--format json`."""
        return self.vbisect(command, "--format", "json", *arguments, **options)

    def run(self, *arguments, **options):
        """Return the `Result` of searching what `set_up` wrote."""
        return self.json("run", "matrix.toml", "repro.py", *arguments, **options)


def finish(process, stdin=""):
    """Wait for vbisect, and return the `Result`. A crash of its own fails the test."""
    try:
        stdout, stderr = process.communicate(stdin, timeout=400)
    finally:
        process.kill()
    assert process.returncode != 70, stderr
    assert 'Traceback (most recent call last):\n  File "/' not in stderr, stderr
    return Result(process.returncode, stdout, stderr)


def wait_until(condition):
    """Wait for `condition()` to be true, and fail the test after a minute."""
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("it never happened")


def require_python(series, tmp_path):
    """Return the interpreter of this series, which the test needs."""
    processes = Processes()
    cache = Cache(tmp_path / "probe")
    cache.prepare()
    found = Interpreters(processes, cache, offline=True).find(series)
    processes.close()
    if not found:
        missing(f"Python {series}")
    return found


def missing(what):
    """Skip the test, or fail it in CI, which installs all that the tests need."""
    if os.environ.get("VBISECT_TEST_EVERYTHING"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")
