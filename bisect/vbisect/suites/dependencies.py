"""Where a project lists its test dependencies, when neither tox nor hatch says."""

import re
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path

from vbisect.formats.project.standard_tables import TEST_NAME
from vbisect.model.requirement import parsed
from vbisect.suites.suite import Suite

DEV_NAME = re.compile(r"dev|devel|develop|development|ci")
_FILE_PATTERNS = ("*requirements*.txt", "requirements/*.txt", "test*/requirements*.txt")
_REQUIREMENTS_WORD = re.compile(r"[-_./]?requirements[-_./]?")
# Tools that a list for developers has beside what the tests need. Some are slow to install, or have no wheel.
_TOOL = re.compile(
    r"(asv|autoflake|autopep8|bandit|black|blacken-docs|build|bump.*|check-manifest|codecov|codespell|commitizen"
    r"|coveralls|darglint|doc8|docformatter|flake8.*|furo|hatch|invoke|ipdb|isort|jupyter|jupyterlab|mkdocs.*|mike"
    r"|mypy|myst-parser|notebook|nox.*|pdoc3?|pep8.*|pip-tools|poetry|pre-commit.*|prek|pycodestyle|pydocstyle"
    r"|pyflakes|pylint.*|pyright|python-semantic-release|pyupgrade|ruff|safety|.*sphinx.*|towncrier|tox.*|twine|ty"
    r"|types-.*|.*-stubs|vulture|yapf|zest-releaser)"
)


def listed_for_tests(folder: Path, groups: Collection[str], extras: Collection[str]) -> Iterator[Suite]:
    """Yield the groups, extras and requirements files that are named for tests."""
    yield from _named_like(TEST_NAME, folder, groups, extras)


def listed_for_developers(folder: Path, extras: Collection[str]) -> Iterator[Suite]:
    """Yield the extras and requirements files that are named for development. A group `dev` is installed anyway."""
    yield from _named_like(DEV_NAME, folder, (), extras)


def requirements_files(folder: Path) -> list[str]:
    """Return the paths, within the folder, of its requirements files."""
    paths = []
    for pattern in _FILE_PATTERNS:
        paths += [file.relative_to(folder).as_posix() for file in sorted(folder.glob(pattern)) if file.is_file()]
    return list(dict.fromkeys(paths))


def without_unused_tools(requirements: Collection[str], text_of_tests: str) -> tuple[str, ...]:
    """Return the requirements less the linters, and tools for docs and releases, that the tests do not mention."""
    kept = []
    for text in requirements:
        name = parsed(text).name
        spelling = name.replace("-", "[-_]")
        # The tests import it, or have its name as a string, as for a program that they start.
        if not _TOOL.fullmatch(name) or re.search(rf"""(import |from |["']){spelling}\b""", text_of_tests):
            kept.append(text)
    return tuple(kept)


def _named_like(
    pattern: re.Pattern[str], folder: Path, groups: Collection[str], extras: Collection[str]
) -> Iterator[Suite]:
    """Yield a suite for each group, extra and requirements file whose name matches."""
    for name in filter(pattern.fullmatch, groups):
        yield Suite(f"the group `{name}`", groups=frozenset([name]))
    for name in filter(pattern.fullmatch, extras):
        yield Suite(f"the extra `{name}`", extras=frozenset([name]))
    for path in requirements_files(folder):
        if pattern.fullmatch(_REQUIREMENTS_WORD.sub("", path.removesuffix(".txt"))):
            yield Suite(path, requirements=(f"-r {shlex.quote(path)}",), pin_file=path)
