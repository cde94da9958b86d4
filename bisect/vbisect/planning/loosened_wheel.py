"""A copy of the project's wheel that accepts any release of some dependencies."""

import re
import zipfile
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from vbisect.formats.project.sourced_needs import requirement_in
from vbisect.model.environment import Wheel
from vbisect.model.fingerprint import fingerprint
from vbisect.system.cache import replacing

_REQUIRES = re.compile(rb"^Requires-Dist: *([^\r\n]*)", re.MULTILINE)


def loosened(wheel: Wheel, names: Collection[str], wheels_folder: Path) -> Wheel:
    """Return the wheel with no bounds on those dependencies. Its code is the same."""

    def without_bounds(line: re.Match[bytes]) -> bytes:
        """Return one line of the metadata, less its bounds if it is for one of the names."""
        stated = requirement_in(line[1].decode(errors="replace"))
        if stated is None or stated.name not in names:
            return line[0]
        requirement = Requirement(str(stated))
        requirement.specifier = SpecifierSet()
        return f"Requires-Dist: {requirement}".encode()

    digest = fingerprint(wheel.digest, sorted(names))
    path = wheels_folder / fingerprint(digest, wheel.path) / Path(wheel.path).name
    if not path.exists():
        with zipfile.ZipFile(wheel.path) as original, replacing(path) as file, zipfile.ZipFile(file, "w") as copy:
            for entry in original.infolist():
                content = original.read(entry)
                if re.fullmatch(r"[^/]+\.dist-info/METADATA", entry.filename):
                    content = _REQUIRES.sub(without_bounds, content)
                copy.writestr(entry, content)
    return replace(wheel, path=str(path), digest=digest)
