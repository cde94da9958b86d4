"""Pythons from conda-forge, which has those that uv cannot download."""

import os
import sys

from vbisect.environments.tools import tool_folder
from vbisect.errors import MachineError, NoDownload
from vbisect.index.catalog import Catalog
from vbisect.system.cache import READY, Cache, remove_tree
from vbisect.system.processes import Processes
from vbisect.system.shell import tool_variables

# It is larger than all else together, and few users need it.
_RATTLER = "py-rattler>=0.30,<0.31"
_NO_SUCH_PYTHON = 3
_INSTALL = f"""
import asyncio, os, sys
from rattler import Gateway, VirtualPackage, install, solve
from rattler.exceptions import SolverError

async def main(channel, series, prefix, cache):
    wanted = ["python " + series + ".*"] + ["python_abi * *_cp" + series.replace(".", "")] * (int(series[2:]) > 12)
    try:
        records = await solve([channel], wanted, Gateway(cache), virtual_packages=VirtualPackage.detect())
    except SolverError:
        os._exit({_NO_SUCH_PYTHON})
    await install(records, prefix, cache, show_progress=False)
    os._exit(0)  # its threads may crash an orderly exit

asyncio.run(main(*sys.argv[1:]))
"""


def fetch_python(series: str, processes: Processes, cache: Cache, catalog: Catalog) -> None:
    """Into the cache, if the channel has it."""
    prefix, channel = cache.pythons / series, os.environ.get("VBISECT_CONDA_CHANNEL") or "conda-forge"
    with cache.lock(f"python-{series}"):
        if (prefix / READY).exists():
            return
        try:
            rattler = tool_folder(_RATTLER, "that needs", processes, cache, catalog)
        except MachineError as error:
            raise NoDownload(
                f"Python {series} is not installed, and cannot be fetched: {error.message}", error.hint
            ) from None
        remove_tree(prefix)  # its files have their own path in them, so it is made in place
        with cache.scratch() as scratch:
            command = [sys.executable, "-c", _INSTALL, channel, series, str(prefix), str(scratch)]
            result = processes.run(
                command, env=tool_variables() | {"PYTHONPATH": str(rattler)}, cwd=scratch, timeout=1800
            )
        if result.status == 0:
            (prefix / READY).touch()
            return
        remove_tree(prefix)
        if result.status != _NO_SUCH_PYTHON:
            hint = "install it yourself, or name a mirror in VBISECT_CONDA_CHANNEL"
            raise NoDownload(
                f"Python {series} is not installed, and cannot be fetched from {channel}:\n{result.tail(3)}", hint
            )
