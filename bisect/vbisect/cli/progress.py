"""Progress on stderr: live on a terminal, plain lines in a log."""

from __future__ import annotations

import contextlib
import os
import sys
import textwrap
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from vbisect.execution.listener import Listener
from vbisect.judges.observation import Observation
from vbisect.redaction import redact

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_MOST_SHOWN = 8  # of the cells that are running
_LAST_LINES = 20  # of a failure's output, with --verbose
_WIDEST_SIGNATURE = 80
_SPINNER = "|/-\\"
_FRAMES_PER_SECOND = 8


class Log(Listener):
    """Prints a plain line for each run."""

    def __init__(self, *, verbose: bool) -> None:
        self._verbose = verbose
        self._lock = threading.Lock()
        self._announced: set[str] = set()

    def finished(self, label: str, observation: Observation | None) -> None:
        """Print the outcome of a cell's latest run and, if verbose, the end of a failure's output."""
        if observation is None:
            return
        outcome = observation.outcome  # a hole has no runs
        if observation.outcomes:
            outcome = observation.outcomes[-1]
        if len(observation.runs) > 1:
            label += f" (run {len(observation.runs)})"
        signature = textwrap.shorten(redact(outcome.signature), _WIDEST_SIGNATURE, placeholder=" ...")
        self._show(f"{label}: {outcome.kind} {signature}".strip())
        if self._verbose and outcome.failed:
            run = observation.runs[-1]
            output = redact(run.stdout) + redact(run.stderr)
            self._show("\n".join(f"    {line}" for line in output.splitlines()[-_LAST_LINES:]))

    def announce(self, text: str) -> None:
        """Print a line of news, with secrets masked. A search that starts over does not repeat itself."""
        if text not in self._announced:
            self._announced.add(text)
            self._show(redact(text))

    def _show(self, text: str) -> None:
        """Print text that has no secrets, leaving out control characters."""
        printable = "".join(character for character in text if character.isprintable() or character == "\n")
        with self._lock:
            print(printable, file=sys.stderr, flush=True)


class Display(Log):
    """Keeps a live status on a terminal: the phase, the counts of runs, and the cells that are running."""

    def __init__(self, console: Console, *, verbose: bool) -> None:
        super().__init__(verbose=verbose)
        self._console = console
        self._phase = "Starting"
        self._start = time.monotonic()
        self._running: list[tuple[str, float]] = []  # each cell's label, and when it started
        self._passed = 0
        self._failed = 0

    def phase(self, text: str) -> None:
        """Make the text the heading of the status."""
        self._phase = redact(text)

    def started(self, label: str) -> None:
        """Add a cell to those that are running."""
        with self._lock:
            self._running.append((label, time.monotonic()))

    def finished(self, label: str, observation: Observation | None) -> None:
        """Take a cell off those that are running, and count its latest run. If verbose, print that too."""
        with self._lock:
            labels = [running_label for running_label, _ in self._running]
            del self._running[labels.index(label)]
            if observation and observation.outcomes:
                outcome = observation.outcomes[-1]
                if outcome.passed:
                    self._passed += 1
                if outcome.failed:
                    self._failed += 1
        if self._verbose:
            super().finished(label, observation)

    def _show(self, text: str) -> None:
        """Print text that has no secrets above the status."""
        from vbisect.reports.terminal_text import plain

        self._console.print(plain(text, "dim"))

    def __rich__(self) -> Text:
        """Return the status as it is now. Rich calls this for each frame."""
        from vbisect.reports.terminal_text import plain

        now = time.monotonic()
        spinner = _SPINNER[int(now * _FRAMES_PER_SECOND) % len(_SPINNER)]
        text = plain(f"{spinner} {self._phase}", "bold")
        text.append(f"   runs: {self._passed} passed, {self._failed} failed   {now - self._start:.0f} s", "not bold")
        for label, since in self._running[:_MOST_SHOWN]:
            text.append(plain(f"\n    {label}   {now - since:.0f} s", "not bold dim"))
        return text


@contextlib.contextmanager
def progress(*, verbose: bool, quiet: bool) -> Iterator[Listener]:
    """Yield the listener that shows progress in the way that suits the flags and stderr."""
    if quiet:
        yield Listener()
        return
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield Log(verbose=verbose)
        return
    from rich.console import Console
    from rich.live import Live

    console = Console(stderr=True)
    display = Display(console, verbose=verbose)
    with Live(display, console=console, transient=True, refresh_per_second=_FRAMES_PER_SECOND, redirect_stdout=False):
        yield display
