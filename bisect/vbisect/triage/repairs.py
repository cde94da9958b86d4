"""Mending a draft by what its runs show."""

import dataclasses
import math
import re
from collections.abc import Sequence

from vbisect.bisection.startup import best_cpu, startup_cpu
from vbisect.judges.missing_modules import missing_modules
from vbisect.judges.observation import Observation
from vbisect.model.modules import package_of
from vbisect.model.requirement import parsed
from vbisect.triage.draft_cell import DraftCell
from vbisect.triage.draft_runner import DraftRunner
from vbisect.triage.reading.symptom import Symptom, error_in
from vbisect.triage.survey import survey_of

_MEASURED_SECONDS = 0.8
_LONGEST_MEASURED_SECONDS = 4
_DIVISORS = (10, 100, 1000)
_ROUNDS = re.compile(r"(?:(?<=number=)|(?<=for _ in range\())[1-9](?:_?\d){1,15}(?=[,)])")
_LARGE_NUMBER = re.compile(r"(?:(?<=range\()|(?<== ))[1-9](?:_?\d){2,15}(?=\)|$)", re.MULTILINE)
_MOST_ROUNDS = 1000
_STARTUP_NOISE = 0.1  # the share by which it differs from one run to the next
_REPEAT = """if "_repeated" not in globals():
    import runpy
    for _ in range({}):
        runpy.run_path(__file__, {{"_repeated": True}}, "__main__")
"""
_EXCEPTION_AS_RESULT = """import os, sys, traceback
def _forgive(kind, error, stack):
    if kind.__name__ == {!r}:
        print("raises " + kind.__name__, flush=True)
        os._exit(0)
    traceback.print_exception(kind, error, stack)
sys.excepthook = _forgive
"""
_MOST_REPAIRS = 3
_ASKS_FOR_EXTRA = re.compile(r"""pip install ['"]?([a-z][\w.-]{0,60})\[([a-z]\w{0,30})\]""", re.ASCII)
_MISSING_NAME = re.compile(r"name '(\w+)' is not defined|module '([\w.]+)' has no attribute '(\w+)'")


def repaired(runner: DraftRunner, cell: DraftCell, symptom: Symptom) -> DraftRunner:
    """Return the runner with the imports and packages that its runs turn out to lack, unless that lack is the bug."""
    for _ in range(_MOST_REPAIRS):
        observation = runner.observe(cell)
        better = _with_missing_import(runner, cell, symptom, observation.message)
        if better is None:
            better = _with_missing_package(runner, symptom, observation)
        if better is None:
            break
        runner = better
    return runner


def _with_missing_import(runner: DraftRunner, cell: DraftCell, symptom: Symptom, message: str) -> DraftRunner | None:
    """Return the runner with the imports that cure the error in that message, or None if none do."""
    error = _MISSING_NAME.search(message)
    if not error or symptom.allows(error[0]):
        return None
    name, module, attribute = error.groups()
    if name:
        imports = _imports_for([name, *runner.draft.unknown], runner, cell)
    else:
        submodule = f"{module}.{attribute}"  # perhaps one that is not loaded with its package
        imports = [f"import {submodule}"]
    if not imports:
        return None
    better = runner.with_first_lines(imports, f"added `{'; '.join(imports)}`")
    new_message = better.observe(cell).message
    lacks_submodule = any(missing.startswith(f"{module}.") for missing in missing_modules(new_message))
    if error[0] in new_message or lacks_submodule:
        return None
    return better


def _with_missing_package(runner: DraftRunner, symptom: Symptom, observation: Observation) -> DraftRunner | None:
    """Return the runner with the package or the extra that a failed run says it lacks, or None."""
    if not observation.run or not observation.outcome.failed:
        return None
    output = f"{observation.message}\n{observation.run.stderr}"
    for name, extra in _ASKS_FOR_EXTRA.findall(output):
        requirement = f"{name}[{extra}]"
        if name in observation.packages and requirement not in runner.draft.needs and not symptom.allows(requirement):
            return dataclasses.replace(runner, draft=runner.draft.needing(requirement))
    modules = [name for name in missing_modules(output) if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)]
    if not modules or symptom.allows(f"No module named '{modules[0]}'"):
        return None
    package = package_of(modules[0])
    if package in runner.draft.needs:
        return None
    return dataclasses.replace(runner, draft=runner.draft.needing(package))


def _imports_for(names: Sequence[str], runner: DraftRunner, cell: DraftCell) -> list[str]:
    """Return an import statement for each name that the draft's packages define; none unless they define the first."""
    modules = _modules_defining(names, runner, cell)
    if names[0] not in modules:
        return []
    lines = [f"from {modules[name]} import {name}" for name in dict.fromkeys(names) if name in modules]
    return [line for line in lines if re.fullmatch(r"[\w. ]+", line)]


def _modules_defining(names: Sequence[str], runner: DraftRunner, cell: DraftCell) -> dict[str, str]:
    """Return the module that has each name, as far as a run in the cell finds one."""
    required = [parsed(text).name for text in runner.draft.needs]
    modules: dict[str, str] = {}
    for package in dict.fromkeys([*cell.axes, *required]):
        for member in survey_of(package, names, runner, runner.with_imports(cell)).members:
            if member.is_offered:
                modules.setdefault(member.name, member.module)
        if modules.keys() >= set(names):
            break
    return modules


def lengthened(runner: DraftRunner, cell: DraftCell) -> DraftRunner:
    """Return a runner whose draft repeats itself until its work outweighs starting Python and importing."""
    observation = runner.observe(cell)
    if runner.draft.fallback or not observation.environment or not observation.outcome.passed:
        return runner
    startup = startup_cpu(runner.probe, observation.environment, runs=1)
    if startup is None:
        return runner
    longer = runner
    rounds = 1
    while rounds < _MOST_ROUNDS:
        total = best_cpu(longer.probe, observation.environment, runs=1)
        if total is None or total - startup > _MEASURED_SECONDS / 2:
            break
        # Work that is lost in the noise of start-up may be as long as that noise, so it is measured again.
        work = max(total - startup, _STARTUP_NOISE * startup, 0.001)
        # A power of two, so that the same call makes the same script again.
        doublings = max(1, round(math.log2(_MEASURED_SECONDS / work)))
        rounds = min(_MOST_ROUNDS, rounds * 2**doublings)
        longer = runner.with_first_lines([_REPEAT.format(rounds - 1)], f"it runs {rounds} times over")
    return longer


def with_exception_as_result(runner: DraftRunner, good: Observation, symptom: Symptom) -> DraftRunner | None:
    """Return a runner whose draft prints the exception that `good` raised and exits 0, or None if that is no result.

    Where the release that is said to work raises an exception that the report speaks of, that is the point.
    """
    if good.outcome.kind != "fail" or good.is_wanted_failure:
        return None
    error = error_in(good.message)
    if not error or error.kind not in symptom.named or error.kind == "AssertionError":
        return None
    if "_forgive" in runner.draft.script:  # it has such a hook already
        return None
    return forgiving_exception(runner, error.kind)


def forgiving_exception(runner: DraftRunner, kind: str) -> DraftRunner:
    """Return a runner whose draft prints the name of an exception of that class, and exits 0."""
    return runner.with_first_lines([_EXCEPTION_AS_RESULT.format(kind)], f"{kind} counts as a result")


def expecting_exception(runner: DraftRunner, kind: str) -> DraftRunner:
    """Return a runner whose draft passes if it raises an exception of that class, and fails if it comes to its end."""
    complaint = f"no {kind} was raised"
    runner = runner.with_first_lines([_EXCEPTION_AS_RESULT.format(kind)], f"it is to raise {kind}")
    draft = runner.draft.changed(f"{runner.draft.script.rstrip()}\n\nraise AssertionError({complaint!r})\n")
    return dataclasses.replace(runner, draft=draft).with_keys(match=complaint)


def within_budget(runner: DraftRunner, cell: DraftCell, symptom: Symptom) -> DraftRunner:
    """Return a runner whose draft does its work fewer times, if it is about speed and would take minutes."""
    if "time" not in symptom.complaints or "hang" in symptom.complaints:
        return runner
    shorter = runner
    for divisor in _DIVISORS:
        observation = shorter.observe(cell)
        if not observation.run or observation.run.seconds < _LONGEST_MEASURED_SECONDS:
            return shorter
        script = _with_counts_divided(runner.draft.script, divisor)
        shorter = dataclasses.replace(runner, draft=runner.draft.changed(script, f"its counts are cut by {divisor}"))
    if shorter.observe(cell).outcome.passed:
        return shorter
    return runner


def _with_counts_divided(script: str, divisor: int) -> str:
    """Return a script with fewer rounds in `timeit`, or if it has none there, with its largest number cut."""
    counts = list(_ROUNDS.finditer(script))
    if not counts:
        counts = sorted(_LARGE_NUMBER.finditer(script), key=lambda count: int(count[0]))[-1:]
    for count in reversed(counts):
        script = f"{script[: count.start()]}{max(1, int(count[0]) // divisor)}{script[count.end() :]}"
    return script
