"""What pytest's plugin said of each test."""

import contextlib
import itertools
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from vbisect.judges.tests import results_of
from vbisect.model.repro import RaisedWarning, TestResults

Message = list[Any]  # its kind, and then its details


def read_messages(log: Path) -> list[Message]:
    """Return the lines of the plugin's log."""
    messages = []
    for line in log.read_bytes().splitlines():
        with contextlib.suppress(ValueError):  # a crash may cut one short
            messages.append(json.loads(line))
    return messages


def reported_results(messages: Iterable[Message], scrub: Callable[[str], str]) -> TestResults | None:
    """Return the outcome of each test, or None if no pytest ran."""
    outcomes: dict[str, str] = {}
    errors: dict[str, str] = {}
    started: set[int] = set()
    finished: set[int] = set()
    for kind, *details in messages:
        if kind == "start":
            started.update(details)
        elif kind == "finish":
            finished.update(details)
        elif kind == "test":
            node, outcome, message = (scrub(text.encode(errors="replace").decode()) for text in details)
            # A test is reported again for its teardown, and for each subtest.
            if outcomes.get(node) in ("failed", "error", "excused"):
                continue
            outcomes[node] = outcome
            if outcome in ("failed", "error"):
                errors[node] = message
    if not outcomes and not finished:
        return None
    return results_of(outcomes, errors, is_complete=bool(started) and started == finished)


def reported_modules(messages: Iterable[Message]) -> list[str] | None:
    """Return the files of the modules under test that pytest had loaded in the end, or None if it did not say."""
    lists = [files for kind, *files in messages if kind == "modules"]
    if not lists:
        return None
    return list(itertools.chain.from_iterable(lists))


def reported_warnings(messages: Iterable[Message], scrub: Callable[[str], str]) -> list[RaisedWarning]:
    """Return the warnings that pytest caught."""
    details = [message[1:] for message in messages if message[0] == "warning"]
    return [RaisedWarning(scrub(file), line, category, scrub(text)) for file, line, category, text in details]
