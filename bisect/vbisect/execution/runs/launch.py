"""Everything that a command needs in order to start inside a cell."""

import json
import os
import re
import shutil
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from vbisect.environments.venv_pool import VenvLease
from vbisect.errors import InputError
from vbisect.execution.runs.isolation import Workspace
from vbisect.execution.runs.search_path import SearchPaths
from vbisect.execution.runs.shadows import NEVER_UNDER_TEST, scripts_of, shadows, stale_metadata
from vbisect.execution.runs.unittest_results import unittest_arguments
from vbisect.execution.runs.view import View
from vbisect.judges.new_warnings import FILTERS
from vbisect.model.environment import Environment
from vbisect.model.interpreter import Interpreter
from vbisect.model.repro import Repro
from vbisect.redaction import without_home
from vbisect.system.confinement.jail import Jail, bare_variables, program_folders
from vbisect.system.confinement.overlay import is_below
from vbisect.system.variables import executables, python_of, repro_variables

# Output is kept even if the process dies, and in one encoding. The user's own settings win.
_DEFAULT_VARIABLES = {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8", "LIBC_FATAL_STDERR_": "1"}
_FIRST_WITH_NAME_FILTERS = (3, 7)
_PLUGIN_OPTION = "-p _vbisect_pytest_plugin "
# Where a path can start: not within another path or a URL, but after `file://` or `sqlite:///`.
_PATH_START = r"(?:(?<![\w.:/~-])|(?<=file://)|(?<=:///))"
# The start of a script that names its Python, as in `#!/usr/bin/python3`, or has the shell start it.
_PYTHON_SHEBANG = re.compile(rb"#!\s*\S*python|#!/bin/sh\n'''exec' .*python")


@dataclass(frozen=True)
class Launch:
    """One run, ready to start."""

    argv: list[str] | None  # None if the cell has no such command
    workspace: Workspace
    variables: dict[str, str]
    aliases: dict[str, str]  # what output shows in place of this machine's paths
    roots: set[str]  # the user's folders that it is known to import from
    hidden: set[str]  # the files in those that would be imported in place of a package under test
    dropped_paths: list[str]  # the folders of PYTHONPATH that would be so too
    own_modules: set[str]  # those of the user's project, if it is installed in the cell
    log: Path  # of pytest's plugin
    jail: Jail | None

    def unescaped(self, text: str) -> str:
        """Return a crash's stack with its paths, which it has in ASCII, spelt as they are."""
        for path in sorted((path for path in self.aliases if not path.isascii()), key=len, reverse=True):
            text = text.replace(path.encode("ascii", "backslashreplace").decode(), path)
        return text

    def scrub(self, text: str) -> str:
        """Return output without this machine's paths. Its secrets stay, until it is shown or stored."""
        paths = sorted(self.aliases, key=len, reverse=True)
        # A short folder, such as /app, is part of many a path and URL.
        any_path = "|".join(map(_whole_names, paths))
        scrubbed = re.sub(f"{_PATH_START}({any_path})", lambda match: self.aliases[match[1]], text)
        return without_home(scrubbed)


def activated(root: Path, variables: dict[str, str]) -> dict[str, str]:
    """Return the variables with the environment at `root` in front of all else."""
    path = os.pathsep.join([str(executables(root)), variables["PATH"]])
    return variables | {"VIRTUAL_ENV": str(root), "PATH": path, "PYTHONNOUSERSITE": "1", "PYTHONFAULTHANDLER": "1"}


def modules_under_test(repro: Repro, lease: VenvLease) -> set[str]:
    """Return the top-level modules of the repro's subjects."""
    return _modules_of(repro.subjects, lease)


def _modules_of(packages: Iterable[str], lease: VenvLease) -> set[str]:
    """Return the top-level modules of those packages, less such as `tests`."""
    modules: set[str] = set()
    for name in packages:
        modules.update(lease.modules(name))
    return modules - NEVER_UNDER_TEST


def prepare(
    repro: Repro,
    lease: VenvLease,
    environment: Environment,
    workspace: Workspace,
    roots: Iterable[str],
    search_paths: SearchPaths,
    cache_root: Path,
) -> Launch:
    """Return the launch of one run. `roots` are the user's folders that modules are imported from."""
    view = workspace.view
    variables = _inherited_variables(repro)
    import_paths, dropped_paths = _sorted_python_path(variables.pop("PYTHONPATH", ""), repro.folder, lease)
    if import_paths:
        variables["PYTHONPATH"] = _python_path_in(view, import_paths, repro.folder)
    variables["PATH"] = search_paths.without(repro.withheld, variables["PATH"])
    if repro.compare == "warnings":  # later filters win, so the user's own do
        variables["PYTHONWARNINGS"] = ",".join(filter(None, [FILTERS, variables.get("PYTHONWARNINGS")]))
    variables["PWD"] = str(view.folder)
    variables |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), workspace.temporary)
    variables = activated(lease.root, variables | workspace.variables | repro.variables)
    if environment.tree:
        variables["PATH"] = os.pathsep.join([str(view.folder / "bin"), str(view.folder), variables["PATH"]])

    modules = modules_under_test(repro, lease)
    source_folders = [path for path in import_paths if is_below(path, repro.folder)]
    roots = {*roots, *source_folders}
    hidden = _paths_to_hide(repro, roots, lease.site, modules)
    view.hide(hidden)
    if checkout := repro.checkout:
        for name in checkout.generated:
            view.add(os.path.normpath(os.path.join(repro.folder, checkout.root, name)), lease.site / name)

    # Variables reach pytest behind a wrapper script too.
    log = workspace.scratch / "pytest.log"
    variables["VBISECT_PYTEST"] = str(_write_plugin_settings(repro, modules, log))
    variables["PYTEST_ADDOPTS"] = _PLUGIN_OPTION + variables.get("PYTEST_ADDOPTS", "")

    jail = None
    if repro.sandbox:
        readable = [lease.root, *program_folders(environment.python.path), Path(environment.tree or lease.root)]
        readable += search_paths.folders
        jail = Jail(readable, [path for path in workspace.real if path != str(lease.root)])
    argv = None
    if program := _find_program(repro.command[0], lease.root, view.folder, variables["PATH"]):
        argv = [program, *_arguments(repro, environment.python)]
    return Launch(
        argv=argv,
        workspace=workspace,
        variables=variables,
        aliases=_aliases(lease.root, lease.site, environment.python.path, workspace, cache_root),
        roots=roots,
        hidden=hidden,
        dropped_paths=dropped_paths,
        own_modules=_modules_of([wheel.name for wheel in environment.wheels if wheel.origin == "."], lease),
        log=log,
        jail=jail,
    )


def _arguments(repro: Repro, python: Interpreter) -> Sequence[str]:
    """Return the words after the program. pytest is told which tests to run by its plugin, and unittest by flags."""
    if not (repro.keep_going and repro.is_unittest):
        return repro.command[1:]
    tests = repro.tests
    if python.series < _FIRST_WITH_NAME_FILTERS:
        tests = ()
    return unittest_arguments(repro.command[1:], tests)


def _inherited_variables(repro: Repro) -> dict[str, str]:
    """Return the variables that a run starts from. In the sandbox, none of them is the user's."""
    if repro.sandbox:
        return _DEFAULT_VARIABLES | bare_variables()
    return _DEFAULT_VARIABLES | repro_variables()


def _python_path_in(view: View, import_paths: list[str], folder: str) -> str:
    """Return PYTHONPATH for a run, in which the paths within the user's folder lead to the run's view of it."""
    entries = []
    for path in import_paths:
        if is_below(path, folder):
            entries.append(view.inside(path))
        else:
            entries.append(path)
    return os.pathsep.join(entries)


def _paths_to_hide(repro: Repro, roots: Iterable[str], site: Path, modules: Collection[str]) -> set[str]:
    """Return the paths in the roots that would stand in for a package under test. The script must not be one."""
    hidden: set[str] = set()
    for root in roots:
        hidden.update(shadows(root, site, modules))
        hidden.update(stale_metadata(root, repro.subjects))
    for script in hidden & scripts_of(repro):
        message = f"it would be imported in place of the package `{Path(script).stem}`"
        raise InputError(message, "rename it", repro.command[1])
    return hidden


def _write_plugin_settings(repro: Repro, modules: Collection[str], log: Path) -> Path:
    """Make the empty log of pytest's plugin, and return the file that tells the plugin what to do."""
    log.touch()
    settings = {
        "log": str(log),
        "options": _PLUGIN_OPTION,
        "modules": sorted(modules),
        "tests": repro.tests,
        "excused": repro.excused,
        "keep_going": repro.keep_going,
        "warnings": repro.compare == "warnings",
    }
    path = log.with_suffix(".json")
    path.write_text(json.dumps(settings), encoding="ascii")
    return path


def _sorted_python_path(value: str, folder: str, lease: VenvLease) -> tuple[list[str], list[str]]:
    """Return the folders of PYTHONPATH that stay, and those that would replace packages of the cell.

    The user's own source folders stay: only what would stand in for a package under test is hidden there.
    """
    if not value:
        return [], []
    kept = []
    dropped = []
    installed = _modules_of(lease.packages, lease)
    for entry in value.split(os.pathsep):
        path = os.path.normpath(os.path.join(folder, entry))
        is_source_folder = is_below(path, folder) and not any(Path(path).glob("*.dist-info"))
        if is_source_folder or not any(shadows(path, lease.site, installed)):
            kept.append(path)
        else:
            dropped.append(path)
    return kept, dropped


def _aliases(root: Path, site: Path, python: str, workspace: Workspace, cache_root: Path) -> dict[str, str]:
    """Return what output shows for each path that differs between machines or runs."""
    folder = workspace.view.folder
    prefix = Path(python).parent.parent
    aliases = {
        f"{site}{os.sep}": f"<site-packages>{os.sep}",
        os.path.relpath(site, folder): "<site-packages>",  # as pytest writes it
        str(root): "<env>",
        f"{prefix / 'lib/python'}": "<python>/lib/python",
        f"{prefix / 'lib/pypy'}": "<python>/lib/pypy",
        workspace.temporary: "<tmp>",
        os.path.realpath(workspace.temporary): "<tmp>",
        str(cache_root): "<cache>",
    }
    if workspace.view.root:
        aliases[workspace.view.root] = ""
    if "HOME" in workspace.variables:
        aliases[workspace.variables["HOME"]] = "~"
    for path, alias in ((folder.parent, f"..{os.sep}"), (folder, "")):
        if path != path.parent:
            aliases[f"{path}{os.sep}"] = alias
    if folder != folder.parent:
        aliases[str(folder)] = "."
    return aliases


def _whole_names(path: str) -> str:
    """Return a pattern for the path that does not match the start of a longer name."""
    if path.endswith((os.sep, "python", "pypy")):  # these are meant to be continued
        return re.escape(path)
    return re.escape(path) + r"(?![\w-])"


def _find_program(word: str, root: Path, folder: Path, path: str) -> str | None:
    """Return the program that a command's first word means in the cell, or None if it has none."""
    if re.fullmatch(r"python[\d.]*(\.exe)?", word):
        return str(python_of(root))
    if os.path.dirname(word) and not os.path.isabs(word):
        if (folder / word).exists():
            return str(folder / word)
        return None
    program = shutil.which(word, path=path)
    if program and not program.startswith(str(root)):
        with open(program, "rb") as file:
            # A script tied to another Python would test that one's packages instead of the cell's.
            if _PYTHON_SHEBANG.match(file.read(300)):
                return None
    return program
