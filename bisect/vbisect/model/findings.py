"""Findings are the answer of a command.

Their JSON form is the report of docs/json.md, so fields may be added but never changed.
The docstrings of the classes are published in docs/report.schema.json.
"""

from typing import Literal

import msgspec

from vbisect.model.outcome import FAILURES, Kind, Outcome

SCHEMA = 1  # the version of the report's format

Change = Literal["breaks", "recovers", "changes"]
CapVerdict = Literal["needless", "can be narrowed", "needed", "unreached", "untested"]
Verdict = Literal["fixed", "partly fixed", "not fixed", "fails differently", "breaks what worked"]


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """Every part of a report is frozen, and its JSON leaves out the fields that have their defaults."""


class Detail(Record, frozen=True):
    """This is the environment of an observed cell, and its most telling run."""

    python: str  # the version of Python
    packages: dict[str, str]  # the version of each installed package, by name
    command: str = ""  # a shell command that reproduces the cell
    exit_status: int = 0
    seconds: float = 0.0  # how long the run took
    output: str = ""  # an excerpt of what the run printed
    stack: tuple[str, ...] = ()  # the Python frames at which it ended
    native_frames: tuple[str, ...] = ()  # the native frames of a crash, innermost first
    diff: str = ""  # how its output differs from the reference's


class CellResult(Record, frozen=True, gc=False):
    """A cell is one combination of versions. Unless it is `observed`, its outcome is inferred or declared."""

    versions: dict[str, str]  # its version on each axis
    outcome: Kind
    signature: str  # the text that tells its failure from others
    observed: bool  # whether this very cell was resolved or run
    runs: int  # how often it ran, stored runs included
    failures: int  # how many of those runs failed
    reason: str = ""  # why it is a hole
    forced: bool = False  # whether declared requirements were overridden
    detail: Detail | None = None  # only a cell that ran has one
    message: str = ""  # what the failure really said, where the signature is not that
    value: str | float | None = None  # its output, CPU seconds or bytes, where those are compared
    ratio: float | None = None  # its value divided by the reference's
    spread: tuple[float, float] | None = None  # the ratios of its best and worst runs
    at_least: bool = False  # whether it was stopped for being far slower, so that its value is a lower bound
    tests: tuple[str, ...] = ()  # the node ids of the tests that failed

    @property
    def behaviour(self) -> Outcome:
        """Return its outcome and signature as one value, which is equal for cells that behave alike."""
        return Outcome(self.outcome, self.signature)

    @property
    def failed(self) -> bool:
        """Return whether it failed, crashed or timed out."""
        return self.outcome in FAILURES


class CodeChange(Record, frozen=True):
    """This is a definition, or a whole file, that differs between a culprit's two releases."""

    path: str  # in the wheel
    name: str  # qualified, as in `Box.size`; empty for a whole file
    kind: Literal["changed", "removed", "added"]
    line: int  # in the later release's file; or in the earlier one's, if it was removed
    diff: str
    tested: bool  # if false, no mix passed: the error names it and it differs, but it may not be the cause
    lost_parameters: tuple[str, ...] = ()


class Culprit(Record, frozen=True):
    """A culprit is one change of a package. `before` is null if it was added, `after` if it was removed."""

    name: str
    before: str | None  # a version, or the full hash of a commit
    after: str | None  # likewise
    comes_with: str = ""  # the axis whose requirements bring this change
    released: str = ""  # when `after` came out
    summary: str = ""  # a remark for the reader, such as a commit's subject
    recovers: str = ""  # a later release that works
    candidates: tuple[str, ...] = ()  # other versions that could not be judged, and may be the culprit instead
    change: Change | None = None  # what a commit or a fix did to the outcome
    signature: str = ""  # the failure that it brings
    attributed: bool | None = None  # of a top-level culprit: false if it merely differs
    tests: tuple[str, ...] = ()  # the node ids that it broke, or at a recovery mended
    changes: tuple[CodeChange, ...] = ()  # the fewest definitions that make the difference
    release_notes: str = ""  # the release's section of its changelog, or the entries there that name the changes


class Boundary(Record, frozen=True):
    """A boundary is two observed cells that behave differently, with only holes between them."""

    axis: str  # the axis along which the two cells differ
    change: Change
    before: dict[str, str]  # the versions of the older cell
    after: dict[str, str]  # the versions of the newer cell
    culprits: tuple[Culprit, ...]  # the smallest change that flips the outcome
    attributed: bool = False  # if false, the culprits are merely all that differs
    holes: tuple[str, ...] = ()  # the versions between the two that could not be judged
    where: dict[str, tuple[str, ...]] = {}  # the versions of the other axes with which it holds, partly inferred
    holds_elsewhere: bool = False  # whether it holds with more versions than those
    confidence: float | None = None  # for a flaky bug, the confidence that the passing side is free of it
    diff: str = ""  # how the output changes, where that is compared


class Step(Record, frozen=True):
    """A step is one of several changes of version by which time or memory grew."""

    axis: str
    before: str  # the version before the step
    after: str  # the version after it
    ratio: float  # the factor by which the cost grew


class Diagnosis(Record, frozen=True):
    """A diagnosis is a likely reason why nothing passes. If `tested`, the remedy was seen to make a cell pass."""

    cause: str
    remedy: str
    tested: bool = False


class Trial(Record, frozen=True):
    """A trial is a run, resolved today, that tested advice or a requirements file."""

    requirements: tuple[str, ...]  # the requirements that were tested
    python: str
    versions: dict[str, str]  # the versions that they resolved to
    outcome: Kind
    signature: str = ""
    passed: int = 0  # how many tests passed


class Bound(Record, frozen=True):
    """This is the lower bound of one dependency. `holds` is null where none is declared, or none could be tried."""

    name: str
    declared: str  # the range that the project declares
    lowest: str | None  # the lowest release that was seen to pass
    holds: bool | None  # whether the repro passes at the declared bound
    partner: str = ""  # other packages whose newer releases fail with the lowest one
    signature: str = ""  # the failure at the declared bound, or why it could not be tried
    python: str = ""  # the Python that it was tried on, if there were several


class Upgrade(Record, frozen=True):
    """This is how far one package moves. `before` is null if it is new, and `after` if nothing needs it any more."""

    name: str
    before: str | None
    after: str | None
    newest: str  # its newest release for this Python, or the pre-release that was tried
    held_by: str | None  # the package that keeps it from that: itself, if it breaks the tests; or "the project"


class Cap(Record, frozen=True):
    """This is the review of the upper bounds and exclusions in one requirement."""

    name: str
    declared: str  # the requirement
    verdict: CapVerdict
    suggested: str = ""  # the requirement that would do instead
    kept_out: int = 0  # how many releases it keeps out
    ran: int = 0  # how many of those ran
    reason: str = ""  # why none could be tried


class Comparison(Record, frozen=True):
    """A comparison shows one cell without and with a candidate fix."""

    before: CellResult
    after: CellResult


class Verification(Record, frozen=True):
    """A verification says what a candidate fix did. `verdict` is null if it ran in no cell that had failed."""

    package: str  # the package that the fix is for
    candidate: str  # the fix, as the user named it
    verdict: Verdict | None
    cells: tuple[Comparison, ...]


class FileReview(Record, frozen=True):
    """This is what was found of a requirements file. `failing` is a combination that it allows and that fails."""

    path: str
    failing: dict[str, str] | None  # null if none was found
    outdated: tuple[str, ...] = ()  # limits in the file that are no longer needed
    diff: str = ""  # the edit that pins it
    written: bool = False  # whether that edit was made


class Attempt(Record, frozen=True):
    """An attempt is a run of a drafted repro that led to no answer."""

    versions: dict[str, str]  # of the packages that the report is about
    python: str
    outcome: Kind
    output: str  # the end of what it printed, or why it could not run
    seconds: float = 0.0


class Triage(Record, frozen=True):
    """This is what became of a bug report. `seen` is its failure, as it showed here with the versions `seen_with`."""

    seen: str = ""
    seen_with: dict[str, str] = {}
    mends: tuple[str, ...] = ()  # the repairs that the repro needed in order to run
    folder: str = ""  # where the repro and its matrix were written
    matrix: str = ""  # the text of the matrix file for the repro
    other_drafts: int = 0  # how many other repros the report gave
    newest: Trial | None = None  # a trial of the newest releases
    persists: bool = False  # whether the bug shows there too
    attempts: tuple[Attempt, ...] = ()  # what was run, if there is no answer or only the reporter can judge it
    reply: str = ""  # a comment for the reporter that asks for what is missing, if anything is
    origin: str = ""  # what the repro does, if the report does not have it and vbisect wrote it


class Stats(Record, frozen=True):
    """These are the costs of a call. `runs` counts executions of the repro; `reused`, stored ones that it drew on."""

    runs: int
    reused: int
    environments: int = 0  # how many distinct environments it used
    built: int = 0  # how many were built
    seconds: float = 0.0


class Findings(Record, frozen=True):
    """This is a vbisect report."""

    schema: int  # the version of the format
    complete: bool  # false if a limit or an interrupt cut the search short
    axes: dict[str, tuple[str, ...]]  # the versions on each axis, oldest first
    cells: tuple[CellResult, ...]  # the whole grid, the last axis varying fastest
    boundaries: tuple[Boundary, ...]  # where behaviour changes
    advice: tuple[tuple[str, ...], ...]  # alternatives, best first, each a list of requirements
    stats: Stats
    job: str = ""  # the vbisect command, such as "blame"
    repro: str = ""  # the command that it ran
    platform: str = ""  # the system and the processor
    pythons: tuple[str, ...] = ()  # the releases of Python that it ran on
    resolve: str = ""  # as of when dependencies were resolved
    tools: dict[str, str] = {}  # the versions of the tools that did the work
    advice_tested: bool = False  # whether the advice was tested today
    trials: tuple[Trial, ...] = ()  # the runs that tested it
    culprits: tuple[Culprit, ...] = ()  # the answer of `triage`, `blame` and `commits`
    file: FileReview | None = None  # the answer of `pin`
    verification: Verification | None = None  # the answer of `verify`
    diagnoses: tuple[Diagnosis, ...] = ()  # why nothing passes
    unmatched: tuple[str, ...] = ()  # signatures that `match` turned away
    indifferent: tuple[str, ...] = ()  # axes that made no difference
    untried: dict[str, tuple[str, ...]] = {}  # versions that never ran, by axis
    yanked: dict[str, tuple[str, ...]] = {}  # yanked versions, by axis
    links: dict[str, dict[str, str]] = {}  # the culprits' changelogs and sources, by package
    next_steps: tuple[str, ...] = ()  # commands that would take the search further
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    inconclusive: str = ""  # why there is no answer, which is the reason for exit code 3
    interrupted: bool = False  # whether Ctrl-C ended it
    compare: str = ""  # "output", "time", "memory" or "warnings", if cells were compared with a reference
    reference: dict[str, str] = {}  # the versions of that reference
    tolerance: float | None = None  # the factor by which time or memory may exceed the reference's
    steps: tuple[Step, ...] = ()  # the steps of a cost that grew gradually
    already_failing: tuple[str, ...] = ()  # tests that `blame` set aside
    build_constraints: tuple[str, ...] = ()  # advice that works only as a build constraint
    bounds: tuple[Bound, ...] = ()  # the answer of `bounds`, a row for each dependency
    sides: dict[str, str] = {}  # the two dates or files that `blame` compared
    invocation: str = ""  # the command that gives this report again, without this machine's flags and paths
    script: str = ""  # the text of the repro's script, if it is short
    triage: Triage | None = None  # what `triage` made of the bug report
    using: str = ""  # what was chosen for a project: its command, test dependencies, Python and good side
    other_files: tuple[FileReview, ...] = ()  # the edits beside that of `file`, as of a list of test dependencies
    upgrades: tuple[Upgrade, ...] = ()  # the answer of `upgrade`, a row for each package that moves or stays back
    caps: tuple[Cap, ...] = ()  # the answer of `upgrade --caps`


def change_between(before: Outcome, after: Outcome) -> Change:
    """Return the word for a change from one outcome to a different one."""
    if before.passed:
        return "breaks"
    if after.passed:
        return "recovers"
    return "changes"
