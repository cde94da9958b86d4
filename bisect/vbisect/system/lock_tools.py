"""Changing a project's lock file through the tool that wrote it."""

import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from vbisect.system.processes import Finished, Processes
from vbisect.system.uv import uv_program

# The tool of each lock.
TOOLS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm"}
_LONGEST_SECONDS = 900


class LockTools:
    """Runs uv, Poetry and PDM as the user would: in the real folder, and with the user's own settings."""

    def __init__(self, processes: Processes) -> None:
        self._processes = processes

    def is_installed(self, tool: str) -> bool:
        """Return whether the tool can be run. uv comes with vbisect."""
        return _program(tool) is not None

    def following_command(self, lock: Path) -> list[str]:
        """Return the command that brings a lock in line with its project, and moves no more than it must."""
        tool = TOOLS[lock.name]
        if tool == "pdm":
            return ["pdm", "lock", "--update-reuse"]
        if tool == "poetry" and self.is_installed(tool):
            if "version 1." in self.run(["poetry", "--version"], lock.parent).stdout:
                return ["poetry", "lock", "--no-update"]
        return [tool, "lock"]

    def run(self, command: Sequence[str], folder: Path, variables: Mapping[str, str] | None = None) -> Finished:
        """Run a command of an installed tool in a folder, and return how it went."""
        program = _program(command[0])
        assert program, shlex.join(command)
        env = {**os.environ, **(variables or {})}
        return self._processes.run([program, *command[1:]], env=env, cwd=folder, timeout=_LONGEST_SECONDS)


def _program(tool: str) -> str | None:
    """Return the path of a tool, or None. The user's own uv comes first, since it has written the lock."""
    program = shutil.which(tool)
    if program is None and tool == "uv":
        return uv_program()
    return program
