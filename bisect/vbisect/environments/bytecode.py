"""Bytecode, compiled once per wheel and interpreter and linked into every environment with that wheel.

Compiling it anew is most of the cost of a new cell. The store is keyed by the wheel's RECORD, so
that one release can never run another's code.
"""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from pathlib import Path

from vbisect.environments.seal import SEAL, Distribution, Manifest
from vbisect.model.fingerprint import fingerprint
from vbisect.model.interpreter import Interpreter

Homes = dict[str, list[str]]  # the source files that each folder of the store serves


def homes_of(installed: list[Distribution], python: Interpreter) -> Homes:
    owners = Counter(path for each in installed for path in each.files)
    homes = {}
    for each in installed:
        # Where two wheels ship one path, there is no telling whose file won.
        sources = {
            path: digest
            for path, digest in each.files.items()
            if path.endswith(".py") and "site-packages" in path and digest and owners[path] == 1
        }
        homes[fingerprint(each.name, each.version, python.identity, sources)] = list(sources)
    return homes


def link_in(store: Path, root: Path, homes: Homes) -> Manifest:
    linked, made = {}, set()
    for home in homes:
        with contextlib.suppress(FileNotFoundError), os.scandir(store / home) as entries:
            for entry in entries:
                path = entry.name.replace("%", os.sep)
                target = f"{root}{os.sep}{path}"
                with contextlib.suppress(OSError):  # the wheel may ship its own
                    if (status := entry.stat()).st_mtime != SEAL:
                        os.unlink(entry)
                        continue
                    if (folder := os.path.dirname(target)) not in made:
                        made.add(folder)
                        os.makedirs(folder, exist_ok=True)
                    os.link(entry, target)
                    linked[path] = status.st_size
    return linked


def gather(store: Path, root: Path, homes: Homes, compiled: list[str]) -> None:
    home_of = {source: home for home, sources in homes.items() for source in sources}
    for path in compiled:
        if (home := home_of.get(source_of(path))) and "%" not in path:
            with contextlib.suppress(OSError):
                (store / home).mkdir(parents=True, exist_ok=True)
                os.link(root / path, store / home / path.replace(os.sep, "%"))


def source_of(path: str) -> str:
    """The module that a file is plain bytecode of, if any."""
    folder, name = os.path.split(path)
    parts = name.split(".")
    if parts[-1] != "pyc" or "pytest" in name.partition(".")[2]:
        return ""
    if os.path.basename(folder) == "__pycache__":
        return os.path.join(os.path.dirname(folder), parts[0] + ".py") if len(parts) == 3 else ""
    return path[:-1]
