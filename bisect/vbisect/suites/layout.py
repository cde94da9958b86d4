"""What the files of a project show about its tests."""

import itertools
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from vbisect.execution.runs.files import walk
from vbisect.formats.text import read_text

_TEST_FILE = re.compile(r"test(?!ing\.py).*\.py|.*_test\.py|conftest\.py")
_SIGN_OF_PYTEST = re.compile(r"^(import pytest|from pytest\b|(async )?def test|class Test\w*(\(\))?:)", re.MULTILINE)
_PYTEST_SECTION = re.compile(r"^\[(pytest|tool:pytest|tool\.pytest\b.*)\]", re.MULTILINE)
_PYTEST_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_NOT_THE_PROJECTS = ("build", "dist", "docs", "doc", "examples", "site-packages")
_MOST_FILES = 50_000  # that are looked through for tests


def test_files(folder: Path) -> list[Path]:
    """Return the files below a folder that are named like tests."""
    files = []
    for path in itertools.islice(walk(str(folder)), _MOST_FILES):
        top = os.path.relpath(path, folder).partition(os.sep)[0]
        if _TEST_FILE.fullmatch(os.path.basename(path)) and top not in _NOT_THE_PROJECTS and os.path.isfile(path):
            files.append(Path(path))
    return files


def text_of_files(files: Iterable[Path]) -> str:
    """Return the text of those of the files that exist, one after the other."""
    return "\n".join(read_text(file, limit=1 << 30).content for file in files if file.is_file())


def pytest_settings(folder: Path) -> str:
    """Return the text of the file that has the project's settings for pytest, or ""."""
    for name in _PYTEST_FILES:
        text = text_of_files([folder / name])
        if _PYTEST_SECTION.search(text):
            return text
    return ""


def usual_command(folder: Path, tests: Collection[Path], *, has_pytest: bool) -> tuple[str, ...]:
    """Return the command that runs these test files, by what is there; or nothing if there are no tests."""
    is_for_pytest = bool(pytest_settings(folder)) or any(file.name == "conftest.py" for file in tests)
    if not is_for_pytest:
        if (folder / "manage.py").is_file():
            return ("python", "manage.py", "test")
        for script in ("runtests.py", "run_tests.py", "tests/runtests.py"):
            if (folder / script).is_file():
                return ("python", script)
    if not tests:
        return ()
    if is_for_pytest or has_pytest or _SIGN_OF_PYTEST.search(text_of_files(tests)):
        return ("pytest",)
    # unittest looks only in packages, and in the folder that it is told to start from.
    for name in ("tests", "test"):
        if (folder / name).is_dir() and not (folder / name / "__init__.py").exists():
            return ("python", "-m", "unittest", "discover", "-s", name)
    return ("python", "-m", "unittest", "discover")
