"""What unittest's runner, which Django's uses too, printed of each test. Nothing of vbisect's listens inside it."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from vbisect.judges.tests import results_of
from vbisect.judges.tracebacks import last_raised
from vbisect.model.repro import TestResults

_SUMMARY = re.compile(r"^-{70}\nRan (\d+) tests? in [\d.]+s\n\n(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$", re.MULTILINE)
_SEPARATOR = re.compile(r"^={70}\n", re.MULTILINE)
# As in `FAIL: test_a (tests.test_x.Case)`. From Python 3.11 on, the brackets have the test's name too.
_HEADING = re.compile(r"(?:FAIL|ERROR): (\S+) \(([\w.]*)\)")
_COUNT = re.compile(r"([a-z][a-z ]*)=(\d+)")
_NOT_LOADED = "unittest.loader."  # how the class of a module that cannot be imported starts


def printed_results(stderr: str, folder: Path, excused: Collection[str]) -> TestResults | None:
    """Return the results in what one run of unittest printed, or None if there was not just one.

    Only the tests that failed are named there. They are complete if as many are named as its summary counts.
    """
    summaries = list(_SUMMARY.finditer(stderr))
    if len(summaries) != 1:
        return None
    (summary,) = summaries
    outcomes = {}
    errors: dict[str, str] = {}
    sections = _SEPARATOR.split(stderr[: summary.start()])[1:]
    headings = [(_HEADING.match(section), section) for section in sections]
    for heading, section in headings:
        if heading is None:
            continue
        node, outcome = _node_of(heading[1], heading[2], folder)
        if node in excused:
            outcomes[node] = "excused"
        else:
            outcomes[node] = outcome
            errors.setdefault(node, _error_in(section))

    counts = {name: int(count) for name, count in _COUNT.findall(summary[2] or "")}
    failures = sum(counts.get(name, 0) for name in ("failures", "errors", "unexpected successes"))
    is_complete = failures == len([heading for heading, _ in headings if heading])
    if "Traceback (most recent" in stderr[summary.end() :]:  # something else went wrong afterwards
        is_complete = False
    skipped = counts.get("skipped", 0) + counts.get("expected failures", 0)
    results = results_of(outcomes, errors, is_complete=is_complete)
    passed = max(0, int(summary[1]) - len(outcomes) - skipped)
    return replace(results, passed=passed, skipped=results.skipped + skipped, is_printed=True)


def unittest_arguments(arguments: Sequence[str], nodes: Collection[str]) -> list[str]:
    """Return the arguments that make unittest or Django go on after a failure, and run little more than these tests."""
    arguments = [word for word in arguments if word not in ("-f", "--failfast")]
    for node in nodes:
        module, *names = node.split("::")
        arguments += ["-k", ".".join(names) or Path(module).name.removesuffix(".py")]
    return arguments


def _node_of(name: str, place: str, folder: Path) -> tuple[str, str]:
    """Return the id of what a heading names, in the form of pytest's, and whether it "failed" or is an "error"."""
    if place.startswith(_NOT_LOADED):
        return _module_id(name, folder), "error"
    place = place.removesuffix(f".{name}")
    if name.endswith("Module"):  # setUpModule, tearDownModule
        return _module_id(place, folder), "failed"
    module, _, owner = place.rpartition(".")
    parts = [_module_id(module, folder), owner]
    if not name.endswith("Class"):  # setUpClass, tearDownClass
        parts.append(name)
    return "::".join(filter(None, parts)), "failed"


def _module_id(module: str, folder: Path) -> str:
    """Return the path of a module's file if it is plain to see, and else its name."""
    path = module.replace(".", "/") + ".py"
    if (folder / path).is_file():
        return path
    return module


def _error_in(section: str) -> str:
    """Return the exception in the section on one failure, or else its last line."""
    if raised := last_raised(section):
        return raised.error
    return section.strip().rpartition("\n")[2]
