"""Run the repro once, and record what happened."""

import errno
import shlex
import shutil
import signal
import tempfile
from pathlib import Path

from vbisect.environments.uv_errors import DISK_FULL
from vbisect.errors import InputError, MachineError
from vbisect.model.repro import Repro, Run, TestResults
from vbisect.runs.files import digest_of
from vbisect.runs.launch import Launch
from vbisect.system.processes import Processes

OUTPUT_LIMIT = 64 * 1024  # per stream
_NEARLY_FULL = 64 * 1024 * 1024


def execute(repro: Repro, launch: Launch, processes: Processes) -> Run:
    if launch.argv is None:
        return Run(127, 0, repro.timeout, stopped="missing")
    variables, junit = dict(launch.variables), launch.scratch / "junit.xml"
    # A variable reaches pytest behind a wrapper script too.
    options = f"--junitxml={shlex.quote(str(junit))} --rootdir=. --confcutdir={shlex.quote(str(launch.scratch))}"
    variables["PYTEST_ADDOPTS"] = f"{options} {variables.get('PYTEST_ADDOPTS', '')}"
    (launch.scratch / "pytest.ini").touch()  # ends pytest's climb in search of settings
    before = {path: digest_of(path) for path in repro.outside}
    try:
        finished = processes.run(
            launch.argv, env=variables, cwd=launch.folder,
            timeout=repro.timeout, memory=repro.max_memory, limit=OUTPUT_LIMIT,
        )  # fmt: skip
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.EACCES, errno.ENOEXEC):
            raise
        hint = "a script needs `chmod +x` and a `#!` line, or its interpreter in front of it"
        raise InputError(f"cannot start `{repro.command[0]}`: {error.strerror}", hint) from error
    if finished.status and DISK_FULL.search(finished.output):
        for folder in (launch.scratch, tempfile.gettempdir()):
            if shutil.disk_usage(folder).free < _NEARLY_FULL:
                raise MachineError(f"the disk of {folder} filled up during a run", "make room, and run again")
    return Run(
        status=finished.status,
        seconds=round(finished.seconds, 3),
        timeout=repro.timeout,
        max_memory=repro.max_memory,
        signal=_signal_name(-finished.status) if finished.status < 0 else "",
        stopped=finished.stopped,
        stdout=launch.scrub(finished.stdout),
        stderr=launch.scrub(finished.stderr),
        tests=_test_results(junit, launch) if junit.exists() else None,
        # A file that changed meanwhile is the repro's output, such as a log, and no input.
        outside={path: digest for path, digest in before.items() if digest_of(path) == digest},
    )


def _signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")


def _test_results(junit: Path, launch: Launch) -> TestResults | None:
    from xml.etree import ElementTree

    try:
        cases = list(ElementTree.parse(junit).iter("testcase"))
    except ElementTree.ParseError:
        return None
    failed = []
    for case in cases:
        for problem in [*case.findall("failure"), *case.findall("error")][:1]:
            name, message = case.get("name", ""), problem.get("message", "")
            if message == "collection failure":
                name, message = "", problem.text or ""
            failed.append((launch.scrub(name), launch.scrub(message)[:4000] if name else launch.scrub(message)[-4000:]))
    skipped = sum(case.find("skipped") is not None for case in cases)
    return TestResults(len(cases) - skipped - len(failed), skipped, tuple(sorted(failed)))
