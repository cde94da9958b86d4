"""What pytest said of each test."""

import contextlib
import json
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from vbisect.judges.tests import results_of
from vbisect.model.repro import TestResults


def told_results(notes: Iterable[str], scrub: Callable[[str], str]) -> TestResults | None:
    outcomes, errors = dict[str, str](), dict[str, str]()
    for note in notes:
        with contextlib.suppress(ValueError):  # a crash may cut one short
            if note.startswith("T"):
                node, outcome, message = (
                    scrub(text.encode(errors="replace").decode()) for text in json.loads(note[1:])
                )
                if node not in errors:
                    outcomes[node] = outcome
                    errors |= {node: message} if outcome in ("failed", "error") else {}
    return results_of(outcomes, errors) if outcomes else None


def junit_results(junit: Path, scrub: Callable[[str], str]) -> TestResults | None:
    if not junit.exists():
        return None
    from xml.etree import ElementTree

    try:
        cases = list(ElementTree.parse(junit).iter("testcase"))
    except (OSError, ElementTree.ParseError):
        return None
    failed, namesakes = [], Counter(case.get("name") for case in cases)
    for case in cases:
        for problem in [*case.findall("failure"), *case.findall("error")][:1]:
            name, message = case.get("name", ""), problem.get("message", "")
            if namesakes[name] > 1:
                name = f"{case.get('classname')}.{name}"
            if message == "collection failure":
                name, message = "", problem.text or ""
            failed.append((scrub(name), scrub(message)[:4000] if name else scrub(message)[-4000:]))
    skipped = sum(case.find("skipped") is not None for case in cases)
    return TestResults(len(cases) - skipped - len(failed), skipped, tuple(sorted(failed)))
