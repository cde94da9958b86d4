"""Asking tox how it would test the project."""

import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from vbisect.formats.text import read_text
from vbisect.model.interpreter import Interpreter
from vbisect.suites.commands import installs_project_lists, test_command
from vbisect.suites.install_lines import pip_suite
from vbisect.suites.suite import Suite
from vbisect.system.processes import Processes
from vbisect.system.variables import tool_variables

# Each file that tox reads, in its order, with a sign that it has tox's settings, and the names of tox's own section and
# of its base environment's.
_FILES = {
    "tox.ini": (r"^\[(tox|testenv)[\]:]", "tox.", "testenv."),
    "setup.cfg": (r"^\[tox:tox\]", "tox:tox.", "testenv."),
    "pyproject.toml": (r"^\[tool\.tox\b", "tool.tox.", "tool.tox.env_run_base."),
    "tox.toml": (r"\S", ".", "env_run_base."),
}
_KEYS = ("deps", "commands", "commands_pre", "extras", "dependency_groups", "set_env", "change_dir", "env_list")
# Variables that tox sets by itself, or that concern only its own installs and reports.
_OWN_VARIABLES = re.compile(r"(PIP|UV|TOX|COVERAGE)_.*|VIRTUAL_ENV|PYTHON(HASHSEED|IOENCODING|DONTWRITEBYTECODE)")
# Factors of environments that do not test against ordinary releases, or that need a server.
_SPECIAL_FACTOR = re.compile(
    r"min|low|old|dev|main|master|pre|nightly|latest|lint|doc|mypy|typ|postg|mysql|maria|oracle|mssql|redis|mongo"
)


def tox_file(folder: Path) -> str:
    """Return the name of the file that has the project's settings for tox, or "" if it has none."""
    for name, (sign, _, _) in _FILES.items():
        if (folder / name).is_file() and re.search(sign, read_text(folder / name).content, re.MULTILINE):
            return name
    return ""


def tox_suite(folder: Path, python: Interpreter, processes: Processes, scratch: Path) -> Suite | None:
    """Return the suite that tox runs on a Python, or None if it has no plain one.

    tox sees only a copy of its file, so none of the project's code runs and nothing is written to its folder.
    """
    name = tox_file(folder)
    if not name:
        return None
    shutil.copy(folder / name, scratch)
    tox = _Tox(folder, scratch / name, python, processes)
    # With no other factor, an environment has no pins such as `dj42: Django==4.2.*`.
    factor = "py" + python.short_version.replace(".", "")
    suite, listed = tox.ask(factor)
    if suite:
        return suite
    environments = _test_environments(listed, python.short_version)[-2:][::-1]
    # In `py311-dj42-sqlite`, the last factor may choose the command, and the one before it only pins a package.
    unpinned = [f"{factor}-{name.rpartition('-')[2]}" for name in environments[:1] if name.count("-") > 1]
    for environment in [*unpinned, *environments]:
        suite, _ = tox.ask(environment)
        if suite:
            return suite
    return None


class _Tox:
    """Runs `tox config` for one project."""

    def __init__(self, folder: Path, copy: Path, python: Interpreter, processes: Processes) -> None:
        self._folder = os.path.abspath(folder)
        self._copy = copy
        self._python = python
        self._processes = processes

    def ask(self, environment: str) -> tuple[Suite | None, list[str]]:
        """Return the suite of one environment if it is a plain one, and the names of the default environments."""
        scratch = self._copy.parent
        command: list[str | Path] = [sys.executable, "-P", "-m", "tox", "config", "--format=json", "--core"]
        command += ["--conf", self._copy, "--root", self._folder, "--workdir", scratch / "work"]
        command += ["--discover", self._python.path, "--no-provision", "-e", environment, *self._overrides()]
        variables = {name: value for name, value in tool_variables().items() if not name.startswith("TOX")}
        variables["VIRTUALENV_OVERRIDE_APP_DATA"] = str(scratch / "app-data")
        result = self._processes.run([*command, "-k", *_KEYS], env=variables, cwd=scratch, timeout=60)
        _, brace, rest = result.stdout.partition("{\n")  # warnings may come first
        try:
            answer, _ = json.JSONDecoder().raw_decode(brace + rest)
            return self._suite(answer["env"][environment]), answer["tox"]["env_list"]
        except (ValueError, KeyError):
            return None, []

    def _overrides(self) -> list[str]:
        """Return the flags that spare tox the plugins which the project asks for. They only change how it installs."""
        _, core, base = _FILES[self._copy.name]
        if "legacy_tox_ini" in read_text(self._copy).content:
            _, core, base = _FILES["tox.ini"]
        return [f"--override={core}requires=", f"--override={base}runner=virtualenv"]

    def _suite(self, settings: dict[str, Any]) -> Suite | None:
        """Return the suite of an environment's settings, or None unless it runs tests in the project's own folder."""
        lines = [self._relative(line) for line in _listed(settings, "commands")]
        command = test_command(lines, str(self._copy.parent))
        if not command or settings.get("change_dir") != self._folder:
            return None
        steps = [self._relative(line) for line in _listed(settings, "commands_pre")] + lines
        if any(map(installs_project_lists, steps)):
            return Suite(self._copy.name, command, variables=self._variables(settings))
        requirements = [self._relative(line) for line in _listed(settings, "deps")]
        by_pip = pip_suite("", Path(self._folder), "\n".join(steps)) or Suite("")
        return Suite(
            origin=self._copy.name,
            command=command,
            requirements=(*requirements, *by_pip.requirements),
            groups=by_pip.groups.union(map(canonicalize_name, _listed(settings, "dependency_groups"))),
            extras=by_pip.extras.union(map(canonicalize_name, _listed(settings, "extras"))),
            variables=self._variables(settings),
            pin_file=self._copy.name,
        )

    def _variables(self, settings: dict[str, Any]) -> dict[str, str]:
        """Return the variables that the project sets for its tests, less those that the user has already."""
        variables = {}
        for name, value in settings.get("set_env", {}).items():
            is_of_tox = _OWN_VARIABLES.fullmatch(name) or str(self._copy.parent) in value
            if not is_of_tox and name != "error" and os.environ.get(name, "") != value:
                variables[name] = self._relative(value)
        return variables

    def _relative(self, text: str) -> str:
        """Return the text with paths in the project made relative, so that they work in a copy of it too."""
        return text.replace(self._folder + os.sep, "").replace(self._folder, ".")


def _listed(settings: dict[str, Any], key: str) -> list[str]:
    """Return a setting that is a list. In place of one that tox could not work out, it has an error."""
    value = settings.get(key)
    if isinstance(value, list):
        return [str(member) for member in value]
    return []


def _test_environments(names: Sequence[str], version: str) -> list[str]:
    """Return the ordinary environments for a Python such as "3.12", or else those that are named for tests."""
    own_factors = {version, f"py{version}", "py" + version.replace(".", "")}
    on_this_python = []
    for_tests = []
    for name in names:
        factors = name.split("-")
        if any(map(_SPECIAL_FACTOR.search, factors)):
            continue
        if own_factors.intersection(factors):
            on_this_python.append(name)
        elif factors[0] in ("py", "py3", "test", "tests", "unit", "pytest"):
            for_tests.append(name)
    return on_this_python or for_tests
