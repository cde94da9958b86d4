"""What a report complains of."""

import itertools
import re
from collections.abc import Iterator, Sequence

from vbisect.triage.reading.document import Document, lines_of
from vbisect.triage.reading.symptom import Complaint, Error, Symptom, error_in, spaced

_MOST_ERRORS = 20
_TOO_MANY_ERRORS = 1000
# The words for each kind of problem.
_COMPLAINTS: dict[Complaint, tuple[str, ...]] = {
    "crash": (
        r"seg(mentation)?[ -]?fault|SIG(SEGV|ABRT|BUS|FPE|ILL)|core dump|Fatal Python error|double free|bus error",
        r"access violation|\babort(s|ed)\b|(interpreter|kernel|python) (crash|die)|floating point exception",
    ),
    "hang": (
        r"\bhangs?\b|\bhanging|\bhung\b|freezes|deadlock|(infinite|endless)(ly)? loop|loops? (forever|infinitely)",
        r"(never|n't|not) (finish|return|terminate|complete|end)(e?s)?([.,]|$)|forever|\bstuck\b|indefinitely",
    ),
    "time": (
        r"slower|slow ?down|\bslow\b|\bperf(ormance)?\b.{0,20}(regress|degrad|drop|issue)|\bPERF:",
        r"times (as long|longer)|takes? (much |far |a lot )?longer|(speed|time) regression",
    ),
    "memory": (
        r"memory[ -](leak|grow|us(ag)?e|consum|increase|keeps)|leak(s|ing)? (of )?memory",
        r"\bleaks?\b.{0,40}\b[MG]i?B",
    ),
    "failure": (
        r"error|exception|\bfail|\braise|\bthrow|crash|traceback|\bbreaks?\b|\bbroke|(n't|not|longer) work|\bassert ",
    ),
    "install": (
        r"\binstall\w{0,9} .{0,40}(fail|error|broke)|subprocess-exited-with-error|metadata-generation-failed",
        r"(fail|cannot|can't|unable|not|stop|break)\w{0,9} .{0,40}\b(install|build)|build backend",
    ),
    "flaky": (r"\bsometimes|\brandomly|intermittent|\bflaky|occasional|non-?deterministic|now and then",),
}
# "It used to work", "after upgrading"
_REGRESSION = re.compile(
    r"(?i)regress|no longer|used to|any ?more|\bsince\b|upgrad|updat(ed|ing)|downgrad|previous|stopped|worked|earlier"
    r"|older|\bbroke|\bnow\b|\bchanged\b"
)
_ONCE_WORKED = re.compile(
    r"(?i)regress|no longer|(?<! is )(?<! be )used to|any ?more|stopped|\bworked|\bbroke\b|downgrad"
    r"|(after|since) (\w+ )?(up(grad|dat)|v?\d)|(previous|earlier|older) (version|release)"
)
# "It no longer raises", "this should throw"
_WANTS_ERROR = re.compile(r"(?i)(no longer|(does|did|is)(n't| not)|used to|should|would|stopped) (be )?(rais|throw)")
# "I expect 3", "should return 'a'", up to the end of the clause
_EXPECTATION = re.compile(
    r"""(?i)\b(?:expect(?:ed|ing)?\b|should\b|instead of(?= [\d`'"]))"""
    r"((?:(?![.,;] |\b(?:but|however|got|instead|actual)).){0,200})"
)
_CHAINED = re.compile(r"\W*(During handling of|The above exception was)")
# What stands before an exception's name in code: "except ", "pytest.raises("
_SOURCE = re.compile(r"^\W*(raise|except|class|import|from)\b[\w\s(,.]*$|(raises|assertRaises|filter\w+)\(")
# "raise ParseError('no such token {}'.format(token))", up to where its text varies
_RAISE = re.compile(r"""\s{0,20}raise (?:\w{1,60}\.){0,4}([A-Z]\w{0,60})\(f?["']([\w ]{8,200})""")
# "it failed: ParseError('no such token')"
_REPR_OF_ERROR = re.compile(r""": ([A-Z]\w{0,60}Error)\(["']([^"'\\]{8,200})""")
# "lib.errors.NotFound: no such row"
_UNUSUAL_ERROR = re.compile(r"(?:E +)?(?:\w+\.)+([A-Z]\w+): (\S.*)")


def symptom_of(document: Document, *, has_values: bool) -> Symptom:
    """Return what a report describes. `has_values` means that it quotes what its code gives."""
    lines = [line for line in document.lines if line.strip()]
    prose = document.prose
    # An error is a symptom even where it stands under "Expected behaviour".
    described = [piece.text for piece in document.pieces if not piece.is_wish or error_in(piece.text[-500:])]
    wished = [piece.text for piece in document.pieces if piece.is_wish]
    return Symptom(
        errors=_quoted_errors(lines),
        named=_exceptions_named_in(prose),
        complaints=_complaints_in(prose, "\n".join(lines)),
        headline=frozenset(kind for kind in _COMPLAINTS if _complains_of(kind, document.title)),
        is_regression=bool(_REGRESSION.search(prose)),
        once_worked=bool(_ONCE_WORKED.search(prose)),
        has_values=has_values,
        wants_error=bool(_WANTS_ERROR.search(prose)),
        is_of_imports=bool(re.search(r"(?i)\bimport|start-?up", document.title)),
        text=spaced("\n".join(described)),
        verbatim="\n".join(lines),
        expected_values=spaced("\n".join(_expected_values(document))),
        wishes=spaced("\n".join(wished)),
    )


def _expected_values(document: Document) -> Iterator[str]:
    """Yield the blocks and the parts of sentences in which a report gives the result that it wants."""
    for piece in document.pieces:
        if piece.is_block:
            if piece.is_wish or (piece.caption.endswith(":") and _EXPECTATION.search(piece.caption)):
                yield piece.text
            continue
        clauses = _EXPECTATION.findall(piece.text)
        if piece.is_wish:
            clauses = [piece.text]
        yield from (clause for clause in clauses if re.search(r"""\d|`|(?<!\w)['"]|True|False|None""", clause))


def _complaints_in(prose: str, whole_text: str) -> frozenset[Complaint]:
    """Return the kinds of problem that a report speaks of."""
    complaints: set[Complaint] = set()
    for kind in _COMPLAINTS:
        # Words such as "slow" and "forever" are everywhere in code and output.
        text = prose
        if kind in ("crash", "failure", "install"):
            text = whole_text
        if _complains_of(kind, text):
            complaints.add(kind)
    if "%timeit" in whole_text:
        complaints.add("time")
    return frozenset(complaints)


def _complains_of(kind: Complaint, text: str) -> bool:
    """Return whether a text has words for that kind of problem."""
    return bool(re.search("|".join(_COMPLAINTS[kind]), text, re.IGNORECASE | re.MULTILINE))


def _exceptions_named_in(prose: str) -> frozenset[str]:
    """Return the classes of the exceptions that the prose speaks of, one for each line at most."""
    errors = map(error_in, lines_of(re.sub(r"\bimport \w+", "", prose)))
    return frozenset(error.kind for error in errors if error)


def _quoted_errors(lines: Sequence[str]) -> tuple[Error, ...]:
    """Return the distinct errors that have a message or end a traceback; none if there are too many to be quotes."""
    errors = list(dict.fromkeys(_errors_in(lines)))
    if len(errors) >= _TOO_MANY_ERRORS:
        return ()
    text = "\n".join(lines)
    quoted = [error for error in errors if error.message or _ends_a_traceback(error, text)]
    return tuple(quoted[:_MOST_ERRORS] or _errors_of_cut_tracebacks(lines)[-1:])


def _errors_of_cut_tracebacks(lines: Sequence[str]) -> list[Error]:
    """Return the start of each error that a frame raises. People often leave off a traceback's last line."""
    errors = []
    for frame, line in itertools.pairwise(lines):
        raised = _RAISE.match(line)
        if raised and frame.lstrip().startswith('File "'):
            errors.append(Error(raised[1], raised[2].strip()))
    return errors


def _errors_in(lines: Sequence[str]) -> Iterator[Error]:
    """Yield the error of each line, unless the line is source code, or the error only led to another."""
    for line, next_line in zip(lines, [*lines[1:], ""]):
        error = _error_of_any_name(line)
        if not error or _CHAINED.match(next_line):
            continue
        text_before = line.partition(error.kind)[0]
        if _SOURCE.search(text_before[-100:]):
            continue
        is_in_backticks = text_before.count("`") % 2 == 1
        if is_in_backticks:
            error = error._replace(message=error.message.partition("`")[0])
        yield error


def _error_of_any_name(line: str) -> Error | None:
    """Return the exception in a line, even if its name has none of the usual endings."""
    if unusual := _UNUSUAL_ERROR.fullmatch(line):
        return Error(unusual[1], unusual[2])
    if shown := _REPR_OF_ERROR.search(line):
        return Error(shown[1], shown[2])
    return error_in(line)


def _ends_a_traceback(error: Error, text: str) -> bool:
    """Return whether the error's class stands alone on a line, as that of an error with no message does."""
    return bool(re.search(rf"(?m)^(E +)?[\w.]{{0,200}}{error.kind}:? *$", text))
