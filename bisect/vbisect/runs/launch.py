"""Everything that a command needs in order to start inside a cell."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from vbisect.environments.seal import site_packages
from vbisect.environments.shelf import Loan
from vbisect.model.environment import Environment
from vbisect.model.repro import Repro
from vbisect.redaction import anonymize
from vbisect.runs.stage import stage
from vbisect.system.cache import Cache, remove_tree
from vbisect.system.shell import executables, neutral_variables, python_of


@dataclass(frozen=True)
class Launch:
    argv: list[str] | None  # None if the cell has no such command
    folder: Path
    scratch: Path
    variables: dict[str, str]
    aliases: dict[str, str]

    def scrub(self, text: str) -> str:
        """Output without this machine's paths and secrets."""
        for path in sorted(self.aliases, key=len, reverse=True):
            text = text.replace(path, self.aliases[path])
        return anonymize(text)


def activated(root: Path, variables: dict[str, str]) -> dict[str, str]:
    path = os.pathsep.join([str(executables(root)), variables["PATH"]])
    return variables | {"VIRTUAL_ENV": str(root), "PATH": path, "PYTHONNOUSERSITE": "1", "PYTHONFAULTHANDLER": "1"}


@contextlib.contextmanager
def prepare(repro: Repro, loan: Loan, environment: Environment, cache: Cache) -> Iterator[Launch]:
    # In the system's folder, because the path of a Unix socket made in there must be short.
    temporary = Path(tempfile.mkdtemp(prefix="vb"))
    try:
        with cache.scratch() as scratch:
            modules = {module for name in repro.subjects for module in loan.inventory.modules.get(name, ())}
            folder = stage(repro, scratch / "work", modules, environment.tree)
            variables = activated(
                loan.root,
                neutral_variables()
                | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary))
                | {"PWD": str(folder), "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}
                | {"LIBC_FATAL_STDERR_": "1"}
                | repro.variables,
            )
            if environment.tree:
                variables["PATH"] = os.pathsep.join([str(folder / "bin"), str(folder), variables["PATH"]])
            aliases = {
                f"{site_packages(loan.root)}{os.sep}": f"<site-packages>{os.sep}",
                str(loan.root): "<env>",
                str(Path(environment.python.path).parent.parent / "lib/python"): "<python>/lib/python",
                str(temporary): "<tmp>",
                str(cache.root): "<cache>",
                str(folder): ".",
            }
            for climbed, parent in enumerate([folder, *folder.parents][: len(repro.parents) + 1]):
                aliases[f"{parent}{os.sep}"] = f"..{os.sep}" * climbed
            program = _find_program(repro.command[0], loan.root, folder, variables["PATH"])
            argv = [program, *repro.command[1:]] if program else None
            yield Launch(argv, folder, scratch, variables, aliases)
    finally:
        remove_tree(temporary)


def _find_program(word: str, root: Path, folder: Path, path: str) -> str | None:
    if re.fullmatch(r"python[\d.]*(\.exe)?", word):
        return str(python_of(root))
    if os.path.dirname(word) and not os.path.isabs(word):
        return str(folder / word) if (folder / word).exists() else None
    found = shutil.which(word, path=path)
    if found and not found.startswith(str(root)):
        with open(found, "rb") as program:
            # A script tied to another Python would test that one's packages instead of the cell's.
            if re.match(rb"#!\s*\S*python|#!/bin/sh\n'''exec' .*python", program.read(300)):
                return None
    return found
