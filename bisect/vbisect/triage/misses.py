"""Why a run of a draft did not reproduce a report, and what to ask its reporter."""

import os
import re
from typing import NamedTuple

from vbisect.judges.missing_modules import missing_modules
from vbisect.judges.observation import Observation
from vbisect.judges.repro_errors import remedy_for_repro_error
from vbisect.triage.reading.symptom import Draft

_MOST_FILES_NAMED = 8
_NO_NETWORK = re.compile(
    r"name resolution|Name or service not known|Network is unreachable|Connection refused|gaierror"
)
_NO_FILE = re.compile(r"(?i)no such file|not found|(does not|n't) exist|can(no|')t (open|read|find)|unable to open")
_NO_SHELL_CODE = re.compile(r"(?m)^bash: -c: line \d+: (syntax error|unexpected EOF)")
_NO_COMMAND = re.compile(r"(?m)^bash: line \d+: (\S+): command not found")


class Refusal(NamedTuple):
    """Why there is no answer, and what the reporter could give that would lead to one."""

    reason: str
    question: str


_ASK_FOR_A_SCRIPT = "Could you post a short script that shows the problem on its own, with all that it prints?"
_ASK_FOR_THE_SETUP = "Could you add the output of `python -VV` and of `pip freeze`, from where it happens?"
ASK_IF_RIGHT = "Is that what you expect?"
NO_PACKAGE = Refusal(
    "no package that the index has was found in the report; add a line such as `onnx 1.12.0`",
    "Which package and version is this about? The output of `pip freeze` would tell.",
)
NO_CODE = Refusal("the report has no code, command or traceback to make a repro of", _ASK_FOR_A_SCRIPT)


def what_is_lacking(draft: Draft, observation: Observation) -> Refusal | None:
    """Return what a failed run needed and the report does not give, or None."""
    if not observation.run or not observation.outcome.failed:
        return None
    output = observation.run.stdout + observation.run.stderr
    about_files = "\n".join(line for line in output.splitlines() if _NO_FILE.search(line))
    if any(os.path.basename(name) in about_files for name in draft.absent):
        files = " and ".join(draft.absent[:_MOST_FILES_NAMED])
        reason = f"the repro reads {files}, which the report does not include; --with-file supplies a file"
        return Refusal(reason, f"Could you attach {files}, or a smaller file that shows the same?")
    no_command = _NO_COMMAND.search(output)
    if draft.fallback and no_command:
        reason = f"the report's command `{no_command[1]}` is not one that its packages have"
        return Refusal(reason, f"Which package does `{no_command[1]}` come from? {_ASK_FOR_A_SCRIPT}")
    if draft.fallback and _NO_SHELL_CODE.search(output):
        return NO_CODE
    if _NO_NETWORK.search(output):
        question = "Could you make the example work with no network or server, as with a saved reply?"
        return Refusal("the repro needs the network or a server, and has neither", question)
    return None


def unclear_direction(raising: str, passing: str, message: str) -> Refusal:
    """Return the refusal for two releases of which the report does not make plain which is the right one."""
    reason = f"{raising} fails with {message}, and {passing} does not; the report leaves open which of them is right"
    return Refusal(reason, f"Which of these two results do you expect, and which do you get? {_ASK_FOR_THE_SETUP}")


def output_without_reference(where: str) -> Refusal:
    """Return the refusal for a draft that prints what the report quotes, when no release is known to do better."""
    reason = f"{where} prints what the report shows, but no release was seen to print something that it calls right"
    return Refusal(reason, "What exactly should it print? Did it print that with some version, and which?")


def fails_with_any_release(draft: Draft, observation: Observation) -> bool:
    """Return whether a failure is the draft's own fault, so that no other release is worth trying."""
    if not observation.run or observation.outcome.kind != "fail":
        return False
    return bool(what_is_lacking(draft, observation) or remedy_for_repro_error(observation.outcome, observation.run))


def reason_for_miss(draft: Draft, observation: Observation, where: str, *, shows_bug: bool) -> Refusal:
    """Return what to say should nothing come of this run, which was made with the versions in `where`."""
    if not observation.run or observation.outcome.is_hole:
        return Refusal(f"the repro cannot run with {where}: {observation.reason}", _ASK_FOR_THE_SETUP)
    if observation.outcome.passed and re.fullmatch(r"import \S+\n", draft.script):
        reason = f"the report has no code to run, and `{draft.script.strip()}` works with {where}"
        return Refusal(reason, _ASK_FOR_A_SCRIPT)
    if observation.outcome.passed:
        question = f"Is that what you get, and what do you expect instead? {_ASK_FOR_THE_SETUP}"
        return Refusal(f"the repro runs with {where}, and does not show what the report describes", question)
    message = observation.message
    if shows_bug and draft.archive:
        reason = f"{os.path.basename(draft.archive)} does not build with any tools that were tried: {message}"
        return Refusal(reason, "Did it ever build for you? If so, with which versions of it and of its build tools?")
    if shows_bug:
        reason = f"the reported failure shows with {where}, but no release that was tried passes: {message}"
        return Refusal(reason, "No release that was tried does better. Did it work with some version, and which?")
    undefined = re.findall(r"NameError: name '(\w+)' is not defined", message) or missing_modules(message)
    if undefined:
        needs = " and ".join([f"`{undefined[0]}`", *draft.absent[:_MOST_FILES_NAMED]])
        question = f"Could you add {needs} to the example, so that it runs on its own?"
        return Refusal(f"the repro needs {needs}, which the report does not give", question)
    reason = f"the repro fails with {where}, but not in a way that the report describes: {message}"
    return Refusal(reason, f"That is not the failure that you describe. {_ASK_FOR_A_SCRIPT}")
