"""Which file says what a project's users get with it."""

import re
from pathlib import Path

from vbisect.formats import ini
from vbisect.formats.project import pyproject
from vbisect.formats.project.setup_py import requirement_lists
from vbisect.formats.project.standard_tables import POETRY_MAIN
from vbisect.formats.project.workspace import read_pyproject
from vbisect.formats.text import read_text

# The name of a requirements file in quotes, unless it is for tests, docs or development.
_NAMED_FILE = re.compile(r"""["']((?![^"']*(?:test|dev|doc))[\w./-]*requirements[\w./-]*\.(?:txt|in))["']""")


def dependency_file(folder: Path) -> Path:
    """Return the file that lists the dependencies of the project in a folder. By default, that is pyproject.toml."""
    project = read_pyproject(folder)
    if pyproject.PLAIN in pyproject.lists_in(project.document) or project.table(*POETRY_MAIN):
        return folder / "pyproject.toml"
    files = project.table("tool", "setuptools", "dynamic", "dependencies").get("file")
    if isinstance(files, list) and files:
        files = files[0]
    if files:
        return folder / str(files)

    if (folder / "setup.cfg").is_file():
        config = read_text(folder / "setup.cfg").content
        if value := ini.values_in(config).get(("options", "install_requires")):
            listed = " ".join(ini.texts_of(config, value))
            if listed.startswith("file:"):
                return folder / listed.removeprefix("file:").partition(",")[0].strip()
            return folder / "setup.cfg"
    if (folder / "setup.py").is_file():
        source = read_text(folder / "setup.py").content
        if "install_requires" in requirement_lists(source):
            return folder / "setup.py"
        for name in _NAMED_FILE.findall(source):
            if "install_requires" in source and (folder / name).is_file():
                return folder / str(name)
        if "project" not in project.document:
            return folder / "setup.py"
    return folder / "pyproject.toml"
