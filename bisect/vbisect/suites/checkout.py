"""Whether the tests must import the project from its folder, as after `pip install -e`, rather than from its wheel."""

import os
import re
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path

from vbisect.execution.runs.shadows import NEVER_UNDER_TEST
from vbisect.model.environment import Wheel
from vbisect.model.repro import Checkout
from vbisect.suites.layout import pytest_settings, text_of_files

_DEFINES_A_TEST = re.compile(r"^\s*(async )?def test_\w+\((self\b|\))|^def test_", re.MULTILINE)


def checkout_for(folder: Path, wheel: Wheel, tests: Collection[Path], command: Sequence[str]) -> Checkout | None:
    """Return where the wheel's code is in the folder, if the tests need it there; and else None.

    They do if it has tests or doctests in it, or if they must cover it. The wheel serves wherever it can, since
    its bytecode is kept from run to run.
    """
    with zipfile.ZipFile(wheel.path) as archive:
        files = [name for name in archive.namelist() if not name.endswith("/")]
    files = [name for name in files if not name.partition("/")[0].endswith((".dist-info", ".data"))]
    root = _source_root(folder, files)
    if root is None:
        return None
    tops = {name.partition("/")[0] for name in files} - NEVER_UNDER_TEST
    within = [test for test in tests if any(test.is_relative_to(folder / root / top) for top in tops)]
    has_tests = _DEFINES_A_TEST.search(text_of_files(within))  # a module such as `testing.py` has none
    settings = " ".join([*command, pytest_settings(folder), text_of_files([folder / ".coveragerc"])])
    has_coverage_gate = "--cov" in settings and "--no-cov" not in command and re.search("fail[-_]under", settings)
    if not (has_tests or has_coverage_gate or "--doctest-modules" in settings):
        return None
    generated = [name for name in files if not (folder / root / name).exists()]
    return Checkout(wheel.name, root, tuple(generated))


def own_modules(folder: Path) -> set[str]:
    """Return the names that can be imported from the folder, or from one of the folders in it."""
    names = set()
    for path in [*folder.glob("*"), *folder.glob("[!.]*/*")]:
        if path.suffix == ".py" or (path.is_dir() and any(path.glob("*.py"))):
            names.add(path.stem)
    return names


def _source_root(folder: Path, files: Sequence[str]) -> str | None:
    """Return the folder, such as `src` or `.`, that has the most of a wheel's sources; or None if none has any."""
    sources = [name for name in files if name.endswith(".py")]
    roots = [".", *sorted(entry.name for entry in os.scandir(folder) if entry.is_dir())]
    counts = {root: sum((folder / root / name).exists() for name in sources[:50]) for root in roots}
    best = max(counts, key=counts.__getitem__)
    if not counts[best]:
        return None
    return best
