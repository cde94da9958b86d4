"""Naming a failure, so that one bug has one name across releases and two bugs have two."""

import re

from vbisect.model.repro import Run
from vbisect.redaction import redact

_LONGEST = 200
_TRACEBACK = re.compile(r"^[ +|]*(?:Exception Group )?Traceback \(most recent call last\):$", re.MULTILINE)
# Printed at exit or from another thread, after the exception that ended the program.
_AFTERTHOUGHT = re.compile(r"(Exception ignored|Exception in thread|Error in (atexit|sys\.exitfunc)).*\n$")
_EXCEPTION = re.compile(r"(?:[\w<>]+\.)*(\w+)(?::\s?(.*))?$", re.DOTALL)
_PYTEST_ERROR = re.compile(r"^E {3}((?:\w+\.)*\w+(?:Error|Exception|Warning|Failed)\b.*)", re.MULTILINE)
_TELLING = re.compile(r"error|fail|cannot|can't|could not|invalid|assert|exception|fatal|panic", re.IGNORECASE)
_NOISE = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]", ""),
        (r"\.? Did you (mean|forget to import)\b.*", ""),
        (r" \((?:<[\w-]+>|~|[A-Za-z]:)?[/\\][^()]*\)| \(unknown location\)", ""),
        (r"\[?(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d([.,]\d+)?Z?\]? ?", ""),
        (r"(?<![\w:/.+-])(?:<[\w-]+>|~|[A-Za-z]:|\.{1,2})?(?:[/\\][\w.+@~-]+)+[/\\](?=[\w.+-])", ""),
        (r"<[\w-]+>[/\\]|(?<![\w:/.+-])(?:[\w.+-]+/)+(?=[\w.+-]+\.(?:c|cc|cpp|cu|h|hpp|rs|py|pyx)\b)", ""),
        (r"(\.(?:c|cc|cpp|cxx|cu|h|hpp|rs|go|py|pyx|pxi))(?::\d+)+", r"\1"),
        (r",? (?:at |on )?line \d+", ""),
        (r"\b0x[0-9a-fA-F]{6,}\b", "0x..."),
        (r"\btmp[a-z0-9_]{6,8}\b", "tmp..."),
        (r"\b[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12,}\b", "..."),
        (r"(?i)\b(pid|port|thread|process)([ =:]+)\d+", r"\1\2N"),
        (r"\b(localhost|127\.0\.0\.1):\d+", r"\1:N"),
        (r"\b\d+\.\d+ ?(s|ms|sec|seconds)\b", r"N \1"),
        (r"(?<![\w.])\d+\.\d{4,}(e[-+]?\d+)?|\b\d{9,}\b", "N"),
        # Wording that differs between Pythons.
        (r"\b[\w.<>]+\.(\w+\(\) (?:got|missing|takes) )", r"\1"),
        (r"\bu(['\"])(?=\w)", r"\1"),
        (r"(?<=\d)L\b", ""),
        (r"^ImportError: No module named '?([\w.]+)'?", r"ModuleNotFoundError: No module named '\1'"),
        (r"\s+", " "),
    )
]


def of_failure(run: Run) -> str:
    if run.tests and run.tests.failed:
        (name, message), *others = run.tests.failed
        error = _pytest_error(message) or _test_message(message)
        more = f" (and {len(others)} more)" if others else ""
        return normalize(f"{name}: {error}" if name else error) + more
    for text in (run.stderr, run.stdout):
        if error := _last_exception(text) or _pytest_error(text):
            return normalize(error)
    lines = [line for text in (run.stdout, run.stderr) for line in text.splitlines() if line.strip()]
    said = [line for line in lines if _TELLING.search(line)] or [line for line in lines if line in run.stderr]
    return normalize(": ".join([f"exit {run.status}", *said[-1:]]))


def normalize(text: str) -> str:
    text = text[:2000]
    for pattern, replacement in _NOISE:
        text = pattern.sub(replacement, text)
    text = redact(text.strip())
    return text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."


def _last_exception(text: str) -> str:
    starts = [
        m for m in _TRACEBACK.finditer(text) if not _AFTERTHOUGHT.search(text[max(0, m.start() - 300) : m.start()])
    ]
    if not starts:
        found = re.search(r"^(?:Syntax|Indentation|Tab)Error: .*", text, re.MULTILINE)
        return found[0] if found else ""
    margin = starts[-1][0].find("| ") + 2 if "| " in starts[-1][0] else 0
    lines = [line[margin:] for line in text[starts[-1].end() + 1 :].splitlines()]
    depth = next((i for i, line in enumerate(lines) if line and not line.startswith((" ", "[..."))), None)
    if depth is None or not (exception := _EXCEPTION.match("\n".join(lines[depth:][:1]))):
        return ""
    kind, message = exception[1], _telling_line(exception[2] or "", lines[depth + 1 :])
    if not message:  # two bare asserts are two bugs
        code = [line.strip() for line in lines[:depth] if line.startswith("    ") and line.strip(" ^~")]
        message = f"`{code[-1]}`" if code else ""
    return f"{kind}: {message}" if message else kind


def _telling_line(first: str, rest: list[str]) -> str:
    """A first line that is empty, or only announces what follows, gives way to the cause below it."""
    if first.strip() and not first.rstrip().endswith(":"):
        return first
    rest = [line.strip() for line in rest[:40] if line.strip()]
    cause = next((line for line in rest if _TELLING.search(line)), None)
    if cause and (check := re.search(r"Check failed: .*", cause)):  # C++ logging puts a node's name first
        return check[0]
    return f"{first} {cause or next(iter(rest), '')}".strip()


def _pytest_error(text: str) -> str:
    errors = _PYTEST_ERROR.findall(text)
    return re.sub(r"^(\w+\.)+", "", errors[-1]) if errors else ""


def _test_message(message: str) -> str:
    message = re.sub(r'^failed on \w+ with "(.*)"$', r"\1", message.strip(), flags=re.DOTALL)
    first, *rest = message.splitlines() or [""]
    if first.startswith("assert "):
        return f"AssertionError: {first}"
    exception = _EXCEPTION.match(first)
    return f"{exception[1]}: {_telling_line(exception[2] or '', rest)}".rstrip(": ") if exception else first
