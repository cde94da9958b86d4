"""How hatch would test the project. It is asked itself where it is installed."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from vbisect.formats.project.standard_tables import TEST_NAME
from vbisect.formats.project.workspace import Pyproject, read_pyproject
from vbisect.formats.text import read_text
from vbisect.formats.toml import parse
from vbisect.suites.commands import test_command
from vbisect.suites.suite import Suite
from vbisect.system.processes import Processes
from vbisect.system.variables import tool_variables

# `{args}` or `{args:tests}` in a script. Its group is the default.
_ARGUMENTS = re.compile(r"\{args(?::([^{}]*))?\}")
_SCRIPTS = ("test", "tests", "run", "no-cov", "cov", "test-cov")

Environments = dict[str, dict[str, Any]]


def hatch_suite(folder: Path, processes: Processes, scratch: Path) -> Suite | None:
    """Return the suite of hatch's environment for tests, or None if the project has none."""
    file = "pyproject.toml"
    settings = Pyproject(folder, read_pyproject(folder).table("tool", "hatch"))
    if (folder / "hatch.toml").is_file():
        file = "hatch.toml"
        settings = Pyproject(folder, settings.document | parse(read_text(folder / file)))
    declared = settings.table("envs")
    names = [name for name in declared if TEST_NAME.fullmatch(name.removeprefix("hatch-"))]
    if "default" in declared:
        names.append("default")
    if not names:
        return None

    resolved: Environments = {}
    if not settings.table("env"):  # which names plugins, and hatch would install them
        resolved = _ask_hatch(folder, processes, scratch)
    for name in names:
        environment = _with_template(name, declared)
        if name != "hatch-test":  # whose own defaults shuffle the tests
            environment = _last_of_matrix(name, resolved) or environment
        suite = _suite(f"hatch's environment `{name}` in {file}", environment)
        if name != "default" or suite.command or any("pytest" in text for text in suite.requirements):
            return suite
    return None


def _ask_hatch(folder: Path, processes: Processes, scratch: Path) -> Environments:
    """Return each environment as the user's hatch resolves it, or none if it is not installed or cannot say."""
    program = shutil.which("hatch")
    if not program:
        return {}
    for name in ("pyproject.toml", "hatch.toml"):
        if (folder / name).is_file():
            shutil.copy(folder / name, scratch)
    variables = tool_variables() | {"HATCH_DATA_DIR": str(scratch / "data")}
    result = processes.run([program, "env", "show", "--json"], env=variables, cwd=scratch, timeout=60)
    try:
        environments: Environments = json.loads(result.stdout)
    except ValueError:
        return {}
    return environments


def _last_of_matrix(name: str, resolved: Environments) -> dict[str, Any]:
    """Return the environment of this name, or the last that its matrix makes. It is empty if there is none."""
    matching = [settings for full_name, settings in resolved.items() if full_name.partition(".")[0] == name]
    if not matching:
        return {}
    return matching[-1]


def _with_template(name: str, declared: Environments) -> dict[str, Any]:
    """Return an environment as it is written, on top of the one that it inherits from."""
    own = declared[name]
    template = declared.get(own.get("template", "default"), {})
    if name == "hatch-test" or own.get("detached"):
        return own
    return template | own | {"scripts": template.get("scripts", {}) | own.get("scripts", {})}


def _suite(origin: str, environment: dict[str, Any]) -> Suite:
    """Return the suite of one environment. What has one of hatch's fields in it, such as `{root}`, is left out."""
    command: tuple[str, ...] = ()
    for name in _SCRIPTS:
        script = environment.get("scripts", {}).get(name, [])
        if isinstance(script, str):
            script = [script]
        lines = [_ARGUMENTS.sub(lambda field: field[1] or "", line) for line in script]
        command = command or test_command(line for line in lines if "{" not in line)
    listed = [*environment.get("dependencies", ()), *environment.get("extra-dependencies", ())]
    variables = environment.get("env-vars", {})
    return Suite(
        origin=origin,
        command=command,
        requirements=tuple(text for text in listed if "{" not in text),
        groups=frozenset(map(canonicalize_name, environment.get("dependency-groups", ()))),
        extras=frozenset(map(canonicalize_name, environment.get("features", ()))),
        variables={name: str(value) for name, value in variables.items() if "{" not in str(value)},
    )
