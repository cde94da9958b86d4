"""The answer. Its JSON form is the report of docs/json.md, so fields may be added but never changed."""

from typing import Literal

import msgspec

from vbisect.model.outcome import FAILURES, Kind, Outcome

SCHEMA = 1

Change = Literal["breaks", "recovers", "changes"]
Verdict = Literal["fixed", "partly fixed", "not fixed", "fails differently", "breaks what worked"]


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class Detail(Record, frozen=True):
    """The environment of an observed cell, and its most telling run."""

    python: str
    packages: dict[str, str]
    command: str = ""
    exit_status: int = 0
    seconds: float = 0.0
    output: str = ""
    stack: tuple[str, ...] = ()
    native_frames: tuple[str, ...] = ()
    diff: str = ""  # of its output, from the reference's


class CellResult(Record, frozen=True, gc=False):
    """One combination of versions. Unless `observed`, its outcome is inferred or declared."""

    versions: dict[str, str]
    outcome: Kind
    signature: str
    observed: bool
    runs: int
    failures: int
    reason: str = ""
    forced: bool = False
    detail: Detail | None = None
    message: str = ""  # what the failure really said, where the signature is not that
    value: str | float | None = None  # its output, CPU seconds or bytes, where those are compared
    ratio: float | None = None  # to the reference
    spread: tuple[float, float] | None = None  # the ratios of its best and worst runs
    at_least: bool = False  # it was stopped, being far slower
    tests: tuple[str, ...] = ()  # that failed

    @property
    def behaviour(self) -> Outcome:
        return Outcome(self.outcome, self.signature)

    @property
    def failed(self) -> bool:
        return self.outcome in FAILURES


class Culprit(Record, frozen=True):
    """One change of a package. `before` is null if it was added, `after` if it was removed."""

    name: str
    before: str | None
    after: str | None
    comes_with: str = ""
    released: str = ""
    summary: str = ""
    recovers: str = ""
    candidates: tuple[str, ...] = ()
    change: Change | None = None
    signature: str = ""
    attributed: bool | None = None  # of a top-level culprit: false if it merely differs
    tests: tuple[str, ...] = ()  # the node ids that it broke, or at a recovery mended


class Boundary(Record, frozen=True):
    """Two observed cells that behave differently, with only holes between them."""

    axis: str
    change: Change
    before: dict[str, str]
    after: dict[str, str]
    culprits: tuple[Culprit, ...]
    attributed: bool = False
    holes: tuple[str, ...] = ()
    where: dict[str, tuple[str, ...]] = {}
    holds_elsewhere: bool = False
    confidence: float | None = None
    diff: str = ""


class Step(Record, frozen=True):
    """One of several by which time or memory grew."""

    axis: str
    before: str
    after: str
    ratio: float


class Diagnosis(Record, frozen=True):
    """A likely reason why nothing passes. If `tested`, the remedy was seen to make a cell pass."""

    cause: str
    remedy: str
    tested: bool = False


class Trial(Record, frozen=True):
    """A run, resolved today, that tested advice or a requirements file."""

    requirements: tuple[str, ...]
    python: str
    versions: dict[str, str]
    outcome: Kind
    signature: str = ""
    passed: int = 0  # tests


class Bound(Record, frozen=True):
    """The lower bound of one dependency. `holds` is null where none is declared, or none could be tried."""

    name: str
    declared: str
    lowest: str | None
    holds: bool | None
    partner: str = ""
    signature: str = ""


class Comparison(Record, frozen=True):
    """One cell without and with a candidate fix."""

    before: CellResult
    after: CellResult


class Verification(Record, frozen=True):
    package: str
    candidate: str
    verdict: Verdict | None
    cells: tuple[Comparison, ...]


class FileReview(Record, frozen=True):
    """A requirements file. `failing` is a combination that it allows and that fails, if there is any."""

    path: str
    failing: dict[str, str] | None
    outdated: tuple[str, ...] = ()
    diff: str = ""
    written: bool = False


class Triage(Record, frozen=True):
    """What became of a bug report. `seen` is its failure, as it showed here with the versions `seen_with`."""

    seen: str = ""
    seen_with: dict[str, str] = {}
    mends: tuple[str, ...] = ()
    folder: str = ""
    matrix: str = ""
    other_drafts: int = 0
    newest: Trial | None = None
    persists: bool = False


class Stats(Record, frozen=True):
    """`runs` counts executions of the repro in this call; `reused`, stored ones that it drew on."""

    runs: int
    reused: int
    environments: int = 0
    built: int = 0
    seconds: float = 0.0


class Findings(Record, frozen=True):
    """A vbisect report."""

    schema: int
    complete: bool
    axes: dict[str, tuple[str, ...]]
    cells: tuple[CellResult, ...]
    boundaries: tuple[Boundary, ...]
    advice: tuple[tuple[str, ...], ...]
    stats: Stats
    job: str = ""
    repro: str = ""
    platform: str = ""
    pythons: tuple[str, ...] = ()
    resolve: str = ""
    tools: dict[str, str] = {}
    advice_tested: bool = False
    trials: tuple[Trial, ...] = ()
    culprits: tuple[Culprit, ...] = ()
    file: FileReview | None = None
    verification: Verification | None = None
    diagnoses: tuple[Diagnosis, ...] = ()
    unmatched: tuple[str, ...] = ()
    indifferent: tuple[str, ...] = ()
    untried: dict[str, tuple[str, ...]] = {}
    yanked: dict[str, tuple[str, ...]] = {}
    links: dict[str, dict[str, str]] = {}
    next_steps: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    inconclusive: str = ""
    interrupted: bool = False
    compare: str = ""
    reference: dict[str, str] = {}
    tolerance: float | None = None
    steps: tuple[Step, ...] = ()
    already_failing: tuple[str, ...] = ()
    build_constraints: tuple[str, ...] = ()
    bounds: tuple[Bound, ...] = ()
    sides: dict[str, str] = {}
    invocation: str = ""
    script: str = ""
    triage: Triage | None = None


def change_between(before: Outcome, after: Outcome) -> Change:
    return "breaks" if before.passed else "recovers" if after.passed else "changes"
