"""The step that runs vbisect."""

import re
import shlex
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

from vbisect.action.outcome import Outcome
from vbisect.errors import InputError
from vbisect.formats.report import load

_TOKEN = re.compile(r"(GITHUB|GH)_(\w+_)?TOKEN|ACTIONS_\w*TOKEN")
_TAKES_ONE_PYTHON = ("blame", "upgrade", "bounds")
_ERROR_LINES = 40


def run(variables: Mapping[str, str]) -> int:
    """Run the command of the inputs, leave its outcome for the next step, and return 0."""
    folder = Path(tempfile.mkdtemp(prefix="vbisect-", dir=variables["RUNNER_TEMP"]))
    report = folder / "report.json"
    try:
        words = arguments_for(variables, report)
    except ValueError as error:
        outcome = Outcome(InputError.exit_code, None, f"error: `args` cannot be split into words: {error}")
    else:
        outcome = _outcome_of(words, variables, report)
    outcome.save(folder)
    outputs = {"folder": str(folder), "result": outcome.state}
    if outcome.findings:
        outputs["report"] = str(report)
    with open(variables["GITHUB_OUTPUT"], "a", encoding="utf-8") as file:
        file.writelines(f"{name}={value}\n" for name, value in outputs.items())
    return 0


def arguments_for(variables: Mapping[str, str], report: Path) -> list[str]:
    """Return the words after `vbisect`. `args` is split as a shell would, and nothing in it is expanded."""
    command = variables["VBISECT_COMMAND"].strip()
    words = shlex.split(variables["VBISECT_ARGS"])
    own_flags = ["--output", str(report)]
    flags = words[: [*words, "--"].index("--")]
    names_python = any(word.startswith(("-p", "--python")) for word in flags)
    if variables.get("UV_PYTHON") and command in _TAKES_ONE_PYTHON and not names_python:
        own_flags += ["--python", variables["UV_PYTHON"]]  # the job's Python is the one that its tests failed on
    return [command, *own_flags, *words]


def _outcome_of(words: Sequence[str], variables: Mapping[str, str], report: Path) -> Outcome:
    """Run vbisect with no token in its variables, show what it prints, and return how it went."""
    env = {name: value for name, value in variables.items() if not _TOKEN.fullmatch(name)}
    command = [sys.executable, "-P", "-m", "vbisect", *words]
    # A line of a test's output must not act as a command to the runner.
    resume = f"vbisect-{report.parent.name}"
    print(f"::stop-commands::{resume}", flush=True)
    last_lines: deque[str] = deque(maxlen=_ERROR_LINES)
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, encoding="utf-8", errors="replace") as process:
        assert process.stderr
        for line in process.stderr:
            print(line, end="", flush=True)
            last_lines.append(line)
    print(f"::{resume}::", flush=True)
    if report.exists():
        return Outcome(process.returncode, load(report), "")
    text = "".join(last_lines)
    return Outcome(process.returncode, None, text[max(0, text.rfind("error: ")) :].strip())
