"""Statements on what each lettered failure is."""

import re
from collections.abc import Collection, Iterator, Sequence

from vbisect.model.findings import CellResult
from vbisect.reports.notation import Notation, combination
from vbisect.reports.statements.statement import Statement

# The end of a native frame of Python itself, such as `_PyEval_EvalFrame in libpython3.11.so.1.0`.
_INTERPRETER_FRAME = re.compile(r" in (lib)?python[\d.]*m?(\.so.*)?$")


def failure_statements(notation: Notation, told: Collection[str] = ()) -> Iterator[Statement]:
    """Yield each failure's message under its letter, followed by where it happened and whether it is flaky.

    A failure whose message is among those `told` is left out, unless there is more to say of it.
    """
    all_messages = [cell.message or cell.signature for cell in notation.failure_examples]
    for outcome, letter in notation.letters.items():
        cells = [cell for cell in notation.evidence if cell.behaviour == outcome]
        message = cells[0].message or outcome.signature
        if all_messages.count(message) > 1:
            message = outcome.signature  # which tells the two apart
        text = message
        if outcome.signature in notation.findings.unmatched:
            text += "  (not the failure to match)"
        details = [*_native_frame(cells), *_flakiness(cells)]
        if outcome.kind == "timeout":
            details = [*_where_it_hangs(cells), *details]
        if details or message not in told:
            yield Statement(_label(letter, cells), text, (message,))
            yield from details


def _label(letter: str, cells: Sequence[CellResult]) -> str:
    """Return a failure's letter or, where there are only a good side and a bad one, the sides that have it."""
    sides = [cell.versions["side"] for cell in cells if "side" in cell.versions]
    if len(sides) == 1:
        return f"{sides[0].capitalize()} side"
    if sides:
        return "Both sides"
    return letter


def _where_it_hangs(cells: Sequence[CellResult]) -> Iterator[Statement]:
    """Yield the innermost Python frame of a hang, with the user's own frame that led there."""
    details = [cell.detail for cell in cells if cell.detail]
    if not details or not details[0].stack:
        return
    stack = details[0].stack
    frames = [stack[0]]
    users_frames = [frame for frame in stack if not frame.startswith(("<", "/", "~"))]
    if users_frames and users_frames[0] != stack[0]:
        frames.append(users_frames[0])
    yield Statement("", "at " + ", from ".join(frames), tuple(frames))


def _native_frame(cells: Sequence[CellResult]) -> Iterator[Statement]:
    """Yield the innermost native frame, preferably outside the interpreter, of the first cell that has any."""
    stacks = [cell.detail.native_frames for cell in cells if cell.detail and cell.detail.native_frames]
    if not stacks:
        return
    frames = stacks[0]
    frame = next((frame for frame in frames if not _INTERPRETER_FRAME.search(frame)), frames[0])
    frame = frame.removeprefix("?? in ")
    yield Statement("", f"in {frame}", (frame,))


def _flakiness(cells: Sequence[CellResult]) -> Iterator[Statement]:
    """Yield the rate of a flaky failure, in the cell that ran most often."""
    flaky = [cell for cell in cells if cell.failures < cell.runs]
    if flaky:
        cell = max(flaky, key=lambda cell: cell.runs)
        yield Statement("", f"flaky: {cell.failures}/{cell.runs} runs failed with {combination(cell.versions)}")
