"""The Pythons that a project allows, and those that it says it is tested on."""

import re
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from vbisect.formats import ini
from vbisect.formats.project.setup_py import setup_arguments, text_of
from vbisect.suites.install_lines import workflow_files
from vbisect.suites.layout import text_of_files

_CLASSIFIER = re.compile(r"Programming Language :: Python :: (\d\.\d+)")
_VERSION = re.compile(r"\b3\.\d+")
# A setting of a workflow or of nox, with its value on the same line or in a list below.
_PYTHON_SETTING = re.compile(r"(?i)python[\w-]*\s*[:=](.*(?:\n\s+- [\"']?3.*)*)")
# tox's factors: py312, py3{11,12} and py{311,312}.
_TOX_FACTOR = re.compile(r"\bpy(3?)\{?([\d, ]+)\}?")


def tested_pythons(folder: Path) -> tuple[str, ...]:
    """Return the series, such as "3.12", that the project names in its classifiers or for its tests."""
    if chosen := _VERSION.findall(text_of_files([folder / ".python-version"])):
        return tuple(chosen)
    about = text_of_files(folder / name for name in ("pyproject.toml", "setup.cfg", "setup.py"))
    series = set(_CLASSIFIER.findall(about))
    for value in _PYTHON_SETTING.findall(text_of_files([folder / "noxfile.py", *workflow_files(folder)])):
        series.update(_VERSION.findall(value))
    for major, listed in _TOX_FACTOR.findall(text_of_files([folder / "tox.ini"])):
        for digits in re.findall(r"\d+", listed):
            version = major + digits
            if len(version) > 1:
                series.add(f"{version[0]}.{version[1:]}")
    return tuple(sorted(series))


def setuptools_range(folder: Path) -> str:
    """Return the `python_requires` of setup.cfg or setup.py, or "" if neither has a plain one."""
    config = text_of_files([folder / "setup.cfg"])
    stated = ",".join(ini.texts_of(config, ini.values_in(config).get(("options", "python_requires"))))
    if not stated:
        stated = text_of(setup_arguments(text_of_files([folder / "setup.py"])).get("python_requires"))
    try:
        return str(SpecifierSet(stated))
    except InvalidSpecifier:
        return ""
