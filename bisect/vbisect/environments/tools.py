"""Packages that vbisect itself needs only now and then, installed into the cache on first use."""

import re
import sys
from pathlib import Path

from msgspec.structs import replace

from vbisect.errors import MachineError
from vbisect.index.catalog import Catalog
from vbisect.index.indexes import Index
from vbisect.model.fingerprint import fingerprint
from vbisect.model.release import File
from vbisect.system.cache import READY, Cache, remove_tree
from vbisect.system.processes import Processes
from vbisect.system.uv import Uv


def tool_folder(requirement: str, purpose: str, processes: Processes, cache: Cache, catalog: Catalog) -> Path:
    """For the PYTHONPATH of our own Python."""
    from vbisect.index.relay import relay

    folder = cache.tools / f"{re.split('[=<>]', requirement)[0]}-{fingerprint(requirement, sys.version)[:8]}"
    with cache.lock(folder.name):
        if (folder / READY).exists():
            return folder
        # A private index seldom has it; uv's own default does.
        usual = Catalog(replace(catalog.indexes, ranked=(Index(catalog.indexes.usual),), merged=(), ties={}), cache)
        for source in (catalog, usual) if catalog.indexes.ranked else (catalog,):
            remove_tree(folder)

            def files(name: str, source: Catalog = source) -> list[File]:
                return [file for release in source.releases(name) for file in release.files if file.is_wheel]

            with relay(source, files, with_metadata=True) as url:
                install = ("pip", "install", requirement, "--no-cache", "--target", folder, "--python", sys.executable)
                result = Uv(processes, cache)(*install, index=url)
            if result.status == 0:
                (folder / READY).touch()
                return folder
    raise MachineError(f"{purpose} {requirement}:\n{result.tail()}", "add it to your index")
