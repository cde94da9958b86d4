"""Naming a failure, so that one bug has one name across releases and two bugs have two."""

import re

from vbisect.judges.tracebacks import ERROR_WORD, EXCEPTION, last_raised, own_lines, telling_line
from vbisect.model.fingerprint import fingerprint
from vbisect.model.repro import Run, TestResults
from vbisect.redaction import redact

_LONGEST = 200
_LONGEST_SHOWN = 2000
_MOST_NAMED = 3
# A terminal's escape sequence or control character.
_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# The name and the report of a test, from a rule of `=` and `FAIL: test_a (tests.A)` up to the next.
_UNITTEST_FAILURE = re.compile(r"^={70}\n(?:FAIL|ERROR): (.+)\n((?:(?!={70}|Ran \d).*\n)*)", re.MULTILINE)
_UNITTEST_SUMMARY = re.compile(r"^FAILED \((failures|errors)=\d", re.MULTILINE)
_SYNTAX_ERROR = re.compile(r"^(?:Syntax|Indentation|Tab)Error: .*", re.MULTILINE)
# Such as `E   ValueError: the bug`.
_PYTEST_ERROR = re.compile(r"^E {3}((?:\w+\.)*\w+(?:Error|Exception|Warning|Failed)\b.*)", re.MULTILINE)
# Such as `=== 3 passed, 1 skipped in 0.12s ===`.
_PYTEST_SUMMARY = re.compile(r"^(?:=+ )?(?:\d+ \w+|no tests ran).* in [\d.]+ ?s.*\n?", re.MULTILINE)
# pytest's banners, header, progress and tables, in which a name such as test_errors.py tells of no error.
_PYTEST_ROUTINE = re.compile(r"[=\s]|(rootdir|plugins|configfile|testpaths|cachedir):|\S+\.py(\s|$)|(\S+ )*\S+\.py::")
# What opens a remark that is added to a message here, as in `A: x (from B: y)`.
_ADDITION = re.compile(r" \((?:from |then: |pytest: )")
# What differs between two sightings of one failure, and what is put in its place.
_NOISE = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        # Suggestions, locations such as ` (/usr/lib/b.py)`, and times such as `[12:05:59.1] `.
        (r"\.? Did you (mean|forget to import)\b.*", ""),
        (r" \((?:<[\w-]+>|~|[A-Za-z]:)?[/\\][^()]*\)| \(unknown location\)", ""),
        (r"\[?(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d([.,]\d+)?Z?\]? ?", ""),
        # The folders of a file or of this machine. Any other path may be the very value that is wrong.
        (r"(?<![\w:/.+-])(?:<[\w-]+>|~|[A-Za-z]:|(?:/var)?/tmp)(?:[/\\][\w.+@~-]+)+[/\\](?=[\w.+-])", ""),
        (r"(?<![\w:/.+-])\.{0,2}(?:[/\\][\w.+@~-]+)+[/\\](?=[\w.+-]+\.(?:c|cc|cpp|cxx|cu|h|hpp|rs|go|py\w?|so)\b)", ""),
        (r"<[\w-]+>[/\\]|(?<![\w:/.+-])(?:[\w.+-]+/)+(?=[\w.+-]+\.(?:c|cc|cpp|cu|h|hpp|rs|py|pyx)\b)", ""),
        # Line numbers, as in `graph.cc:12:3` and `, at line 7`.
        (r"(\.(?:c|cc|cpp|cxx|cu|h|hpp|rs|go|py|pyx|pxi))(?::\d+)+", r"\1"),
        (r",? (?:at |on )?line \d+", ""),
        # Addresses, temporary names, UUIDs, process ids and ports.
        (r"\b0x[0-9a-fA-F]{6,}\b", "0x..."),
        (r"\btmp[a-z0-9_]{6,8}\b", "tmp..."),
        (r"\b[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12,}\b", "..."),
        (r"(?i)\b(pid|port|thread|process)([ =:]+)\d+", r"\1\2N"),
        (r"\b(localhost|127\.0\.0\.1):\d+", r"\1:N"),
        # Measured figures, as in `0.12 s`, `0.333333` and `Total coverage: 81.5%`.
        (r"\b\d+\.\d+ ?(s|ms|sec|seconds)\b", r"N \1"),
        (r"(?<![\w.])\d+\.\d{4,}(e[-+]?\d+)?|\b\d{9,}\b", "N"),
        (r"(Total coverage: )[\d.]+%", r"\1N%"),
        # Wording that differs between Pythons.
        (r"\b[\w.<>]+\.(\w+\(\) (?:got|missing|takes) )", r"\1"),
        (r"\bu(['\"])(?=\w)", r"\1"),
        (r"(?<=\d)L\b", ""),
        (r"^ImportError: No module named '?([\w.]+)'?", r"ModuleNotFoundError: No module named '\1'"),
        (r"\s+", " "),
    )
]


def of_crash(signal: str, site: str) -> str:
    """Return the signature of a crash. `site` is the user's line at which it happened, if that is known."""
    if site:
        return f"{signal} at `{site}`"
    return signal


def is_crash_with_site(signature: str, signal: str) -> bool:
    """Return whether a signature is what `of_crash` gives for this signal and some site."""
    return signature.startswith(f"{signal} at `")


def of_failure(run: Run) -> str:
    """Return the signature of a failed run: its message without noise, by which failures are told apart."""
    message, other_tests = _failure(run)
    signature = normalize(message)
    names = [normalize(name) for name in other_tests]
    if len(names) > _MOST_NAMED:
        return f"{signature} (and {len(names)} more, set {fingerprint(names)[:4]})"
    if names:
        return f"{signature} (and {len(names)} more: {', '.join(names)})"
    return signature


def type_of(signature: str) -> str:
    """Return a signature without its message or site, such as `ValueError`, `exit 1` or `SIGSEGV`."""
    return re.split(r":| at `", signature)[0]


def message_of(run: Run) -> str:
    """Return what a failed run really said, in one line for people to read."""
    message, other_tests = _failure(run)
    message = _CONTROL.sub("", shortened(message, _LONGEST_SHOWN))
    message = " ".join(message.split())
    if run.tests and not run.tests.failed:
        runner = "pytest"
        if run.tests.is_printed:
            runner = "unittest"
        return f"{message} ({runner}: {_without_failures(run.tests)})"
    if len(other_tests) > _MOST_NAMED:
        return f"{message} (and {len(other_tests)} more)"
    if other_tests:
        return f"{message} (and {len(other_tests)} more: {', '.join(other_tests)})"
    return message


def parts_of(message: str) -> list[str]:
    """Return a failure's message in its parts: the error, its cause, what was said next, and how the tests went."""
    first, *additions = _ADDITION.split(message)
    return [first, *(addition.removesuffix(")") for addition in additions)]


def without_exit_status(part: str) -> str:
    """Return a part of a message less the status that it may start with: `oops` for `exit 2: oops`."""
    return re.sub(r"^exit \d+:? ?", "", part)


def without_other_failures(message: str) -> str:
    """Return a message up to its count of the other tests that failed."""
    return re.split(r" \(and \d+ more", message)[0]


def exited_by_choice(run: Run) -> bool:
    """Return whether a run failed by its exit status alone: no exception, failed test, signal or limit ended it."""
    if not run.status or run.signal or run.stopped or _failed_tests(run):
        return False
    for text in (run.stderr, f"{run.stdout}\n{run.stderr}"):
        if raised := last_raised(text):
            return raised.was_caught and len(raised.later_lines) == 1  # that line is the text of `sys.exit`
        if _syntax_error(text) or _pytest_error(text):
            return False
    return True


def shortened(text: str, length: int) -> str:
    """Return the start of a text. An ellipsis marks a cut, so that half a secret beside it is still masked."""
    if len(text) <= length:
        return text
    return text[:length] + "..."


def normalize(text: str) -> str:
    """Return a message as a signature: without noise, and if it is long, cut short and ended with a digest."""
    text = _CONTROL.sub("", shortened(text, _LONGEST_SHOWN))
    signature = _without_noise(text)
    masked = _without_noise(redact(text))
    # A secret that was rewritten as noise could not be found later.
    if masked != signature and redact(signature) != masked:
        signature = masked
    if len(signature) <= _LONGEST:
        return signature
    ending = f"... #{fingerprint(signature)[:4]}"
    return signature[: _LONGEST - len(ending)] + ending


def _without_noise(text: str) -> str:
    """Return a message less what differs between two sightings of one failure."""
    for pattern, replacement in _NOISE:
        text = pattern.sub(replacement, text)
    return text.strip()


def _failure(run: Run) -> tuple[str, list[str]]:
    """Return what ended the run, and the names of the other tests that failed."""
    if failed_tests := _failed_tests(run):
        first_name, message = failed_tests[0]
        if first_name:
            message = f"{first_name}: {message}"
        return message, [name or error for name, error in failed_tests[1:]]
    for text in (run.stderr, f"{run.stdout}\n{run.stderr}"):
        error = _ending_in(text, run.status) or _syntax_error(text) or _pytest_error(text)
        if error:
            return error, []
    return _last_words(run), []


def _failed_tests(run: Run) -> list[tuple[str, str]]:
    """Return the name and the error of each test that failed under pytest or unittest."""
    if run.tests and run.tests.failed:
        return [(name, _pytest_error(text) or _test_message(text)) for name, text in run.tests.failed]
    if not (run.tests and run.tests.is_printed) and _UNITTEST_SUMMARY.search(run.stderr[-2000:]):
        return sorted((name, _exception_in(text)) for name, text in _UNITTEST_FAILURE.findall(run.stderr))
    return []


def _ending_in(text: str, status: int) -> str:
    """Return what ended a run that printed a traceback, or nothing if the text has none.

    The line after an exception may be its own, noise at exit, or the text of `sys.exit`, which is one line and
    status 1. Where the output leaves that open both are named, so that two bugs never get one name.
    """
    raised = last_raised(text)
    if not raised:
        return ""
    is_one_line = len(raised.later_lines) == 1
    if raised.was_caught and is_one_line:
        return f"exit {status}: {raised.later_lines[0]}"
    if (raised.was_caught and raised.later_lines) or (is_one_line and status == 1):
        return f"{raised.error} (then: {raised.later_lines[-1]})"
    return raised.error


def _last_words(run: Run) -> str:
    """Return the exit status, with the last line that tells of an error and the last line of stderr."""
    printed = own_lines(run.stdout)
    last_lines = own_lines(run.stderr)
    after_tests: list[str] = []
    if run.tests:
        *reports, rest = _PYTEST_SUMMARY.split(run.stdout)
        if reports:
            after_tests = own_lines(rest)
        printed = [line for line in own_lines("".join([*reports, rest])) if not _PYTEST_ROUTINE.match(line)]
    telling = [line for line in printed + last_lines if ERROR_WORD.search(line)]
    lines = telling or last_lines or after_tests
    if not lines:
        return f"exit {run.status}"
    if run.status == 1 and last_lines and last_lines[-1] != lines[-1]:  # it may be the text of `sys.exit`
        return f"exit 1: {lines[-1]} (then: {last_lines[-1]})"
    return f"exit {run.status}: {lines[-1]}"


def _without_failures(tests: TestResults) -> str:
    """Return how far a suite got, for a run that failed though none of its tests did."""
    summary = "no test failed"
    if "excused" in tests.outcomes.values():
        summary = "no test failed but those set aside"
    if tests.outcomes and not tests.is_complete:
        return f"{summary}, but it stopped early, after {list(tests.outcomes)[-1]}"
    return f"{summary}; the exit status is a plugin's or another step's"


def _exception_in(text: str) -> str:
    """Return the exception that a test's report ends with, or nothing."""
    raised = last_raised(text)
    if raised:
        return raised.error
    return _syntax_error(text)


def _syntax_error(text: str) -> str:
    """Return the error of a script that did not compile, which has no traceback; or nothing."""
    if error := _SYNTAX_ERROR.search(text):
        return error[0]
    return ""


def _pytest_error(text: str) -> str:
    """Return the last exception that pytest marked with `E`, without its module; or nothing."""
    errors = _PYTEST_ERROR.findall(text)
    if not errors:
        return ""
    return re.sub(r"^(\w+\.)+", "", errors[-1])


def _test_message(message: str) -> str:
    """Return pytest's message for a failed test in one line, in the form `Type: text` where it has a type."""
    message = re.sub(r'^failed on \w+ with "(.*)"$', r"\1", message.strip(), flags=re.DOTALL)
    if not message:
        return ""
    first, *rest = message.splitlines()
    if first.startswith("assert "):
        return f"AssertionError: {first}"
    exception = EXCEPTION.match(first)
    if not exception:
        return first
    text = telling_line(exception[2] or "", rest)
    return f"{exception[1]}: {text}".rstrip(": ")
