"""What nox's sessions and GitHub's workflows install for the tests. They are read, and never run."""

import ast
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from vbisect.formats.project.setup_py import assignments, followed, parse_python, text_of
from vbisect.formats.project.standard_tables import TEST_NAME
from vbisect.formats.text import read_text
from vbisect.model.requirement import is_plain
from vbisect.suites.commands import words_of
from vbisect.suites.suite import Suite

_PIP_INSTALL = re.compile(r"\bpip3? install ([^\n;&|#]+)")
_ITSELF = re.compile(r"\.(?:\[(.*)\])?")  # . or .[test,docs]
_FLAG_WITH_VALUE = re.compile(r"-[cif]|--(constraint|(extra-)?index-url|find-links|python|(only|no)-binary)")
_ONLY_FOR_INSTALLING = ("pip", "uv", "wheel", "tox", "nox", "poetry", "hatch", "pdm")


def nox_suite(folder: Path) -> Suite | None:
    """Return what the session for tests installs, as far as that is written out; or None."""
    file = folder / "noxfile.py"
    if not file.is_file():
        return None
    module = parse_python(read_text(file).content)
    for function in module.body:
        if isinstance(function, ast.FunctionDef) and TEST_NAME.fullmatch(function.name.replace("_", "-")):
            assigned = assignments(module) | assignments(function)
            return _suite(file.name, folder, _install_calls(function, assigned))
    return None


def workflow_suite(folder: Path) -> Suite | None:
    """Return what pip installs in the first workflow that mentions a test runner, or None."""
    for file in workflow_files(folder):
        text = read_text(file).content.replace("\\\n", " ")
        if not re.search(r"pytest|unittest|manage\.py test", text):
            continue
        if suite := pip_suite(file.relative_to(folder).as_posix(), folder, re.sub(r"\$\{\{.*?\}\}", "$X", text)):
            return suite
    return None


def pip_suite(origin: str, folder: Path, text: str) -> Suite | None:
    """Return what the `pip install` lines of a text install, or None."""
    return _suite(origin, folder, map(words_of, _PIP_INSTALL.findall(text)))


def workflow_files(folder: Path) -> list[Path]:
    """Return the files of the project's GitHub workflows."""
    return sorted(folder.glob(".github/workflows/*.y*ml"))


def _install_calls(function: ast.FunctionDef, assigned: dict[str, ast.expr]) -> Iterator[list[str]]:
    """Yield the literal arguments of each call of `session.install`."""
    for node in ast.walk(function):
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "install"):
            continue
        values: list[ast.expr] = []
        for argument in node.args:
            if not isinstance(argument, ast.Starred):
                values.append(followed(argument, assigned))
                continue
            listed = followed(argument.value, assigned)
            if isinstance(listed, ast.List | ast.Tuple):
                values += listed.elts
        yield [text_of(value) for value in values]


def _suite(origin: str, folder: Path, installs: Iterable[Sequence[str]]) -> Suite | None:
    """Return the suite that these lists of arguments to `pip install` make, or None if they install nothing."""
    requirements = []
    extras: set[str] = set()
    groups = set()
    for arguments in installs:
        for previous, word in zip(["", *arguments], arguments):
            itself = _ITSELF.fullmatch(word.removeprefix("-e"))
            if previous in ("-r", "--requirement") or re.match("-r.", word):
                file = word.removeprefix("-r").strip()
                if (folder / file).is_file():
                    requirements.append(f"-r {shlex.quote(file)}")
            elif previous == "--group":
                groups.add(canonicalize_name(word))
            elif itself:
                extras.update(canonicalize_name(name.strip()) for name in (itself[1] or "").split(",") if name)
            elif not _FLAG_WITH_VALUE.fullmatch(previous) and _is_test_requirement(word, folder):
                requirements.append(word)
    suite = Suite(origin, (), tuple(dict.fromkeys(requirements)), frozenset(groups), frozenset(extras))
    if suite.has_dependencies:
        return suite
    return None


def _is_test_requirement(word: str, folder: Path) -> bool:
    """Return whether an argument of pip's names a package of the index that the tests may need."""
    if word in _ONLY_FOR_INSTALLING or word.endswith((".whl", ".gz", ".txt")) or not is_plain(word):
        return False
    return not (folder / word).exists()
