"""What commands find. One that was stopped gives the same type, with less in it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from vbisect.bisection.ends import Ends
from vbisect.bisection.grid_search import Search
from vbisect.bisection.known_failures import SuiteBaseline
from vbisect.bisection.matrix_search import SearchResult
from vbisect.blame.causes import CauseAnalysis
from vbisect.judges.observation import Observation, alike
from vbisect.model.findings import Bound, Cap, Culprit, FileReview, Trial, Upgrade, Verdict
from vbisect.model.interpreter import Interpreter
from vbisect.model.outcome import Outcome
from vbisect.model.repro import Repro
from vbisect.pins.trials import Pins
from vbisect.planning.plan import Plan
from vbisect.search.edges import Edge
from vbisect.search.grid import Cell
from vbisect.triage.reading.symptom import Draft
from vbisect.upgrade.holding import Stop


@dataclass(frozen=True)
class ShowResult:
    """What `show` found in its one cell."""

    plan: Plan
    repro: Repro
    seen: Observation | None  # None if the plan has a hole there
    frames: tuple[str, ...] = ()


@dataclass(frozen=True)
class PinResult:
    """What `pin` found: a search, and the requirements that avoid its failures."""

    searched: SearchResult
    advice: tuple[Pins, ...] = ()
    tested: bool = False
    trials: tuple[Trial, ...] = ()
    file: FileReview | None = None
    inconclusive: str = ""


@dataclass(frozen=True)
class VerifyResult:
    """What `verify` found: a search without the candidate, and some of its cells with it."""

    searched: SearchResult
    package: str = ""
    candidate: str = ""
    afters: Mapping[Cell, Observation] = field(default_factory=dict)  # with the candidate
    names: Mapping[Outcome, Outcome] = field(default_factory=dict)  # of failures, the same before and after
    verdict: Verdict | None = None
    inconclusive: str = ""
    using: str = ""  # what was chosen for the project


@dataclass(frozen=True)
class BlameResult:
    """What `blame` found: how the two sides behave, and the causes of the difference."""

    repro: Repro
    ends: Ends
    notes: tuple[str, ...]
    names: dict[str, str]  # of the two sides
    analysis: CauseAnalysis
    baseline: SuiteBaseline
    is_build: bool = False  # the sides are the tools that build a source release
    files: tuple[FileReview, ...] = ()
    inconclusive: str = ""
    using: str = ""  # what was chosen for the project


@dataclass(frozen=True)
class BoundsResult:
    """What `bounds` found: a run with the newest versions, and a row for each dependency's lower bound."""

    repro: Repro
    newest: Observation
    notes: tuple[str, ...]
    set_aside: frozenset[str] = frozenset()
    rows: tuple[Bound, ...] = ()
    files: tuple[FileReview, ...] = ()
    inconclusive: str = ""
    using: str = ""  # what was chosen for the project
    pythons: tuple[Interpreter, ...] = ()


@dataclass(frozen=True)
class UpgradeResult:
    """What `upgrade` found: how far each package moves, and what stops those that stay back."""

    repro: Repro
    python: Interpreter
    start: str  # the lock or the pinned files; empty if there are none
    notes: tuple[str, ...]
    using: str  # what was chosen for the project
    reached: Observation | None = None  # of the environment that passed as a whole
    rows: tuple[Upgrade, ...] = ()
    culprits: tuple[Culprit, ...] = ()
    stops: tuple[Stop, ...] = ()  # the runs behind the culprits
    caps: tuple[Cap, ...] | None = None  # if they are reviewed
    files: tuple[FileReview, ...] = ()
    inconclusive: str = ""


@dataclass(frozen=True)
class CommitsResult:
    """What `commits` found: how the two ends behave, and the commits at which that changes."""

    repro: Repro
    ends: Ends
    notes: tuple[str, ...]
    search: Search | None = None  # of the commits
    culprits: Mapping[Edge, tuple[Culprit, ...]] = field(default_factory=dict)
    frames: Mapping[Cell, tuple[str, ...]] = field(default_factory=dict)
    advice: tuple[Pins, ...] = ()

    @property
    def changes_failure(self) -> bool:
        """Return whether both ends fail, but differently, which is worth a search too."""
        good = self.ends.good
        bad = self.ends.bad
        return good.outcome.failed and bad.outcome.failed and not alike(good, bad)


@dataclass(frozen=True)
class TriageResult:
    """What `triage` made of a bug report: a draft and, if that shows the bug, its search and pin."""

    notes: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    folder: str = ""
    matrix: str = ""  # its text
    draft: Draft | None = None
    others: int = 0  # drafts beside it in the folder
    python: Interpreter | None = None
    pinned: PinResult | None = None
    seen: Observation | None = None  # the reported failure
    culprits: tuple[Culprit, ...] = ()
    newest: Trial | None = None
    persists: bool = False  # in the newest
    is_only_different: bool = False  # after the culprit it does something else, which nobody has called right
    attempts: tuple[tuple[tuple[str, ...], Observation], ...] = ()  # with no answer: the suspects, and what they did
    question: str = ""  # for the reporter, if there is no answer
    inconclusive: str = ""


Result = (
    TriageResult
    | Plan
    | SearchResult
    | ShowResult
    | PinResult
    | VerifyResult
    | BlameResult
    | CommitsResult
    | BoundsResult
    | UpgradeResult
)
