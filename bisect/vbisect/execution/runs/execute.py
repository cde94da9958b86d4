"""Run the repro once, and record what happened."""

import errno
import itertools
import os
import signal
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from vbisect.environments.uv_errors import DISK_FULL
from vbisect.errors import InputError, MachineError
from vbisect.execution.runs.abridging import abridged
from vbisect.execution.runs.files import digest_of
from vbisect.execution.runs.imports import Loaded, in_verbose_output, source_of
from vbisect.execution.runs.launch import Launch
from vbisect.execution.runs.masking import secrets_shown
from vbisect.execution.runs.pytest_results import (
    Message,
    read_messages,
    reported_modules,
    reported_results,
    reported_warnings,
)
from vbisect.execution.runs.refusals import needs_a_copy, refused_write
from vbisect.execution.runs.timezone import utc_offset
from vbisect.execution.runs.unittest_results import printed_results
from vbisect.judges import crashes
from vbisect.judges.new_warnings import own_warnings, printed_warnings
from vbisect.model.repro import Period, RaisedWarning, Repro, Run, TestResults, Trace, Usage
from vbisect.redaction import without_home
from vbisect.system.processes import Finished, Processes

OUTPUT_LIMIT = 64 * 1024  # per stream
_COMPARED_OUTPUT = 8 << 20  # of what lies beyond that, only a checksum is compared
_SEARCHED_STDERR = 8 << 20  # for tracebacks, which are kept wherever they lie in it
_MOST_FILES = 200
_FULL = 1 << 20
_NEARLY_FULL = 64 << 20
_NO_SUCH_COMMAND = 127


class Executed(NamedTuple):
    """A run, and what else it showed."""

    run: Run
    loaded: Loaded | None = None  # the modules under test, if pytest told of them
    needs_a_copy: bool = False  # it failed over something that its overlay cannot do


def execute(repro: Repro, launch: Launch, processes: Processes) -> Executed:
    """Return one run of the repro. Raises MachineError if a full disk or a refused write made it fail."""
    if launch.argv is None:
        return Executed(Run(_NO_SUCH_COMMAND, 0, repro.timeout, stopped="missing"))
    began = time.time()
    finished = _run_to_its_end(repro, launch.argv, launch, processes)
    period = Period(began, time.time(), utc_offset(launch.variables.get("TZ")))
    messages = read_messages(launch.log)
    results = reported_results(messages, launch.scrub) or _results_of_unittest(repro, launch, finished)
    warnings = None
    if repro.compare == "warnings":
        raised = reported_warnings(messages, launch.scrub) + printed_warnings(launch.scrub(finished.stderr))
        warnings = own_warnings(raised, launch.own_modules)
    finished = finished._replace(stderr=launch.unescaped(abridged(finished.stderr, OUTPUT_LIMIT)))
    has_failed = finished.status != 0
    if has_failed:
        _check_disk(finished)
        _check_writes(finished, messages, launch)

    run = _record(repro, launch, finished, results, period, warnings)
    loaded = None
    modules = reported_modules(messages)
    if modules is not None:
        loaded = Loaded(frozenset(map(source_of, modules)))
    is_in_place = not launch.workspace.view.root
    return Executed(run, loaded, needs_a_copy=has_failed and is_in_place and needs_a_copy(finished.output))


def list_imports(repro: Repro, launch: Launch, processes: Processes, timeout: float) -> Loaded:
    """Return the modules that the repro loads, from a run that is made for that alone."""
    if launch.argv is None:
        return Loaded()
    finished = processes.run(
        launch.argv,
        env=launch.variables | {"PYTHONVERBOSE": "1"},
        cwd=launch.workspace.view.folder,
        jail=launch.jail,
        confinement=launch.workspace.confinement,
        timeout=timeout,
        memory=repro.max_memory,
    )
    return in_verbose_output(finished.output, launch.workspace.view.folder)


def _run_to_its_end(repro: Repro, argv: list[str], launch: Launch, processes: Processes) -> Finished:
    """Run the command within the repro's limits, and return how it went. Raises InputError if it cannot start."""
    workspace = launch.workspace
    stdout_limit = OUTPUT_LIMIT
    if repro.compare == "output":
        stdout_limit = _COMPARED_OUTPUT
    try:
        return processes.run(
            argv,
            env=launch.variables,
            cwd=workspace.view.folder,
            jail=launch.jail,
            confinement=workspace.confinement,
            timeout=repro.timeout,
            memory=repro.max_memory,
            cpu=repro.max_cpu,
            limit=_SEARCHED_STDERR,
            stdout_limit=stdout_limit,
            disks=[str(workspace.scratch), workspace.temporary, *repro.writable],
            is_repro=True,
        )
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.EACCES, errno.ENOEXEC):
            raise
        hint = "a script needs `chmod +x` and a `#!` line, or its interpreter in front of it"
        raise InputError(f"cannot start `{repro.command[0]}`: {error.strerror}", hint) from error


def _results_of_unittest(repro: Repro, launch: Launch, finished: Finished) -> TestResults | None:
    """Return the results that unittest printed, if the repro is judged test by test."""
    if not repro.keep_going or "\nRan " not in finished.stderr:
        return None
    excused: tuple[str, ...] = ()
    if repro.is_unittest or repro.is_test_script:  # in any other command, a failure may keep later steps from running
        excused = repro.excused
    return printed_results(launch.scrub(finished.stderr), Path(repro.folder), excused)


def _record(
    repro: Repro,
    launch: Launch,
    finished: Finished,
    results: TestResults | None,
    period: Period,
    warnings: tuple[RaisedWarning, ...] | None,
) -> Run:
    """Return the Run of a finished command, without this machine's paths."""
    site = ""
    files: dict[str, str] = {}
    if finished.status:
        site = without_home(crashes.site(finished.stderr, launch.workspace.view.source))
    else:
        files = dict(itertools.islice(_written_files(launch), _MOST_FILES))
    stdout = launch.scrub(finished.stdout)
    stderr = launch.scrub(finished.stderr)
    if finished.stopped == "timeout":
        stderr = stderr.replace("Fatal Python error: Aborted", "Stopped by vbisect at the time limit")
    whole = b""
    if repro.compare == "output" and len(stdout) > OUTPUT_LIMIT:
        whole = zlib.compress(stdout.encode())
        stdout = _head_and_tail(stdout)
    usage = None
    if finished.usage:
        usage = Usage(**finished.usage)
    run = Run(
        status=finished.status,
        seconds=round(finished.seconds, 3),
        timeout=repro.timeout,
        max_memory=repro.max_memory,
        signal=_signal_name(finished.status),
        stopped=finished.stopped,
        stdout=stdout,
        stderr=stderr,
        tests=results,
        site=site,
        trace=_trace(repro, finished, launch),
        usage=usage,
        files=files,
        whole=whole,
        is_cut=repro.compare != "output" and finished.is_stdout_cut,
        period=period,
        warnings=warnings,
    )
    return replace(run, secrets=secrets_shown(run))


def _trace(repro: Repro, finished: Finished, launch: Launch) -> Trace:
    """Return what the run had to do with things outside its cell, its imports apart."""
    hidden = [os.path.relpath(path, repro.folder) for path in sorted(launch.hidden)]
    return Trace(
        left_out=tuple(name for name in hidden if finished.status and f"'{name}'" in finished.output),
        partial=launch.workspace.partial,
        cramped=bool(finished.status) and finished.room < _NEARLY_FULL,
        unconfined=not (launch.jail or launch.workspace.confinement),
        dropped_paths=tuple(map(launch.scrub, launch.dropped_paths)),
    )


def _check_disk(failed: Finished) -> None:
    """Raise MachineError if the disk was full, since such a failure says nothing of the packages."""
    if failed.room < _FULL or (failed.room < _NEARLY_FULL and DISK_FULL.search(failed.output)):
        raise MachineError("the disk filled up during a run", "make room, and run again; nothing of it was stored")


def _check_writes(failed: Finished, messages: list[Message], launch: Launch) -> None:
    """Raise MachineError if the run failed over a write that would have worked by hand."""
    workspace = launch.workspace
    if not workspace.confinement:
        return
    errors = [details[-1] for kind, *details in messages if kind == "test"]
    last_line = failed.stderr.strip().rpartition("\n")[2]
    path = refused_write([last_line, *errors], workspace.view.folder, workspace.private)
    if path:
        path = without_home(path)
        message = f"the repro writes to {path}, and this system cannot keep that write private"
        raise MachineError(message, f"`--writable {path}` lets it change the real thing; or have it write elsewhere")


def _head_and_tail(text: str) -> str:
    """Return the two ends of a text that is past the output limit, with a note of what is left out."""
    half = OUTPUT_LIMIT // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half} characters left out ...]\n{text[-half:]}"


def _written_files(launch: Launch) -> Iterator[tuple[str, str]]:
    """Yield the name of each file that the run wrote, with its text or else a digest."""
    room = OUTPUT_LIMIT
    for name, path in launch.workspace.view.written():
        if not name.isprintable() or not os.access(path, os.R_OK):
            continue
        size = os.path.getsize(path)
        content = None
        if size <= room:
            content = Path(path).read_bytes()
        if content is None or b"\0" in content:
            yield launch.scrub(name), f"[digest 0x{digest_of(path)[:16]}]"
        else:
            room -= size
            yield launch.scrub(name), launch.scrub(content.decode(errors="backslashreplace"))


def _signal_name(status: int) -> str:
    """Return the name of the signal that a negative exit status stands for, and "" for any other status."""
    if status >= 0:
        return ""
    try:
        return signal.Signals(-status).name
    except ValueError:
        return f"signal {-status}"
