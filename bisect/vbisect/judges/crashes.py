"""Deaths by signal, including those that a shell or a library's handler hides."""

import re
from collections.abc import Callable

from vbisect.model.repro import Repro, Run

# Numbered alike on Linux and macOS. SIGBUS is not, and is known by its words instead.
_BY_NUMBER = {4: "SIGILL", 5: "SIGTRAP", 6: "SIGABRT", 8: "SIGFPE", 9: "SIGKILL", 11: "SIGSEGV"}
_BY_NTSTATUS = {
    0xC0000005: "SIGSEGV", 0xC00000FD: "SIGSEGV", 0xC000001D: "SIGILL", 0xC0000094: "SIGFPE",
    0xC0000095: "SIGFPE", 0xC0000374: "SIGABRT", 0xC0000409: "SIGABRT", 0x80000003: "SIGTRAP",
}  # fmt: skip
_BY_WORDS = {
    "segmentation fault": "SIGSEGV", "aborted": "SIGABRT", "abort trap": "SIGABRT", "bus error": "SIGBUS",
    "floating point exception": "SIGFPE", "floating-point exception": "SIGFPE", "illegal instruction": "SIGILL",
}  # fmt: skip
_WORDS = "|".join(_BY_WORDS)
_ANNOUNCED = re.compile(
    rf"^(?:Fatal (?:Python )?Error: ({_WORDS})|({_WORDS})(?:: \d+| \(core dumped\))"
    rf"|\S+: (?:line )?\d+: +\d+ ({_WORDS})\b.*|((?!aborted)(?:{_WORDS})))\s*$"
    r"|died with <Signals\.(SIG(?:SEGV|ABRT|BUS|FPE|ILL))|^\*\*\* (SIG(?:SEGV|ABRT|BUS|FPE|ILL))\b",
    re.MULTILINE | re.IGNORECASE,
)
_CRASHED_THREAD = re.compile(r"^(?:Current thread .*|Stack) \(most recent call first\):\n((?: .*\n?)+)", re.M)
_FRAME = re.compile(r'^ +File "(.+)", line (\d+),? in (.+)$', re.MULTILINE)


def signal_of(run: Run, repro: Repro) -> str:
    if run.signal:
        return run.signal
    if run.status in _BY_NTSTATUS:
        return _BY_NTSTATUS[run.status]
    if announced := _ANNOUNCED.search(run.stderr):
        words = next(group for group in announced.groups() if group)
        return _BY_WORDS.get(words.lower(), words)
    # A shell reports its child's signal as 128+N. A Python script's exit status is its own choice.
    return "" if repro.is_python else _BY_NUMBER.get(run.status - 128, "")


def stack(stderr: str) -> list[tuple[str, int, str]]:
    """File, line and function of each Python frame, innermost first."""
    if crashed := _CRASHED_THREAD.search(stderr):
        frames = _FRAME.findall(crashed[1])
    else:
        frames = _FRAME.findall(stderr.rpartition("Traceback (most recent call last):")[2])[::-1]
    return [(path, int(line), function) for path, line, function in frames]


def site(stderr: str, users_file: Callable[[str], bytes]) -> str:
    """The user's line at which it died, as text: line numbers shift with every edit."""
    for path, number, _ in stack(stderr):
        source = users_file(path).decode("utf-8-sig", errors="replace")
        lines = [line.strip()[:100] for line in re.split(r"\r\n|\r|\n", source)]
        if source and 0 < number <= len(lines):
            text = lines[number - 1]
            occurrence = lines[:number].count(text)
            return text if occurrence == 1 else f"{text}  # occurrence {occurrence}"
    return ""
