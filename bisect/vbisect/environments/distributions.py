"""What an installer has recorded of a package."""

import csv
import os
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from vbisect.system.variables import executables


class Distribution(NamedTuple):
    """An installed package. Its paths are within the environment."""

    name: str
    version: str
    info: str  # its .dist-info folder
    files: set[str]

    @property
    def modules(self) -> list[str]:
        """Return its top-level import names, sorted."""
        site = os.path.dirname(self.info) + os.sep
        modules = set()
        for path in self.files:
            if path.startswith(site) and path.endswith((".py", ".so", ".pyd")):
                top_level = path[len(site) :].partition(os.sep)[0]
                modules.add(top_level.partition(".")[0])
        return sorted(modules)

    @property
    def commands(self) -> list[str]:
        """Return the names of its executables, sorted."""
        folder = executables(Path()).name + os.sep
        return sorted(os.path.basename(path) for path in self.files if path.startswith(folder))


def site_packages(root: Path) -> Path:
    """Return the site-packages folder of the environment at `root`."""
    return next(root.glob("lib/*/site-packages"), root / "Lib/site-packages")


def distribution_in(tree: Path) -> Distribution:
    """Return the package in a tree that holds one wheel. Raises FileNotFoundError if it lacks its metadata."""
    site = site_packages(tree)
    record = next(site.glob("*.dist-info/RECORD"), None)
    if record is None:
        raise FileNotFoundError(f"no package was installed in {site}")
    prefix = os.path.relpath(site, tree) + os.sep
    name, version = _name_and_version(record.parent)
    with open(record, encoding="utf-8", errors="replace", newline="") as rows:
        files = {os.path.normpath(prefix + row[0]) for row in csv.reader(rows) if row}
    return Distribution(canonicalize_name(name), version, prefix + record.parent.name, files)


def _name_and_version(info: Path) -> tuple[str, str]:
    """Return a package's name and version from its METADATA: uv also installs a wheel whose folder is misnamed."""
    fields: dict[str, str] = {}
    with open(info / "METADATA", encoding="utf-8", errors="replace") as metadata:
        for line in metadata:
            key, _, value = line.partition(":")
            fields.setdefault(key.lower(), value.strip())
            if "name" in fields and "version" in fields:
                return fields["name"], fields["version"]
    name, _, version = info.stem.rpartition("-")
    return name, version
