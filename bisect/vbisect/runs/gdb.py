"""The native frames of a crash, from a rerun under gdb."""

from __future__ import annotations

import os
import re
import shutil

from vbisect.model.repro import Repro
from vbisect.runs.launch import Launch
from vbisect.system.processes import Processes

_FRAME = re.compile(r"^#\d+ +(?:0x\w+ in )?(.+?) \(.*?\)(?: from (.+)| at (.+?):\d+)?$", re.MULTILINE)
# Frames that only carry out an abort or a throw say nothing about its cause.
_PLUMBING = re.compile(
    r"lib(c|pthread|stdc\+\+|gcc_s)[.-]|sysdeps/|nptl/|stdlib/|assert/|^__(GI_|pthread_kill|assert|cxa_)"
)
_MOST_FRAMES = 8


def gdb_program() -> str | None:
    return shutil.which("gdb")


def native_frames(repro: Repro, launch: Launch, processes: Processes) -> tuple[str, ...]:
    gdb = gdb_program()
    if not gdb or not launch.argv:
        return ()
    argv = launch.argv
    with open(argv[0], "rb") as program:
        head = os.fsdecode(program.read(300))
    if head.startswith("#!/bin/sh\n'''exec'"):  # a console script, which finds its Python through the shell
        argv = [os.path.join(os.path.dirname(argv[0]), "python"), *argv]
    elif head.startswith("#!"):
        argv = [*head[2:].splitlines()[0].split(), *argv]
    commands = ["set width 0", "set print frame-arguments none", "handle SIGPIPE nostop", "run", "bt 40"]
    finished = processes.run(
        [gdb, "-q", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-iex", "set auto-load off",
         *(word for command in commands for word in ("-ex", command)), "--args", *argv],
        env=launch.variables | {"SHELL": "/bin/sh"}, cwd=launch.folder,
        timeout=2 * repro.timeout + 30, memory=repro.max_memory and repro.max_memory + (1 << 30), limit=1 << 18,
    )  # fmt: skip
    frames = _FRAME.findall(finished.stdout.rpartition("received signal")[2])
    telling = [frame for frame in frames if not any(map(_PLUMBING.search, frame))] or frames
    return tuple(
        launch.scrub(f"{_short(function)} in {_place(library or source or argv[0], launch)}")
        for function, library, source in telling[:_MOST_FRAMES]
    )


def _short(function: str) -> str:
    return re.sub(r"(?<=[\w>])\(.*", "", function)[:200]


def _place(path: str, launch: Launch) -> str:
    scrubbed = launch.scrub(path)
    return scrubbed.partition("<site-packages>/")[2] or os.path.basename(path)
