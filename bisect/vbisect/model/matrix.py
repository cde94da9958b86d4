"""A matrix is the user's question, before any index is asked."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from typing import Literal, NamedTuple

from vbisect.model.release import BuildPolicy
from vbisect.model.repro import Compare
from vbisect.model.rules import Rules

PYTHON = "python"  # the name of the axis of Pythons
MOST_AXES = 10
MOST_CELLS = 1_000_000

VIRTUAL = "virtual+"  # before a source that is not built: only its dependencies are installed

# A kind and a value that say where packages come from. The pair is one of these:
# - an option of a requirements file, in its long form, and its value;
# - "project", and the path of a pyproject.toml;
# - "index", and an index as JSON;
# - "tie", and JSON that ties a package to its indexes;
# - "untie", and the name of a package.
IndexLine = tuple[str, str]
# As of when dependencies are resolved: just after a cell's newest release, today, or at a given moment.
When = Literal["era", "today"] | datetime


@dataclass(frozen=True, slots=True)
class PackageAxis:
    """An axis names a package, and the versions of it to try."""

    name: str
    versions: tuple[str, ...] = ("*",)  # each a version or a range
    prereleases: bool = False  # whether ranges take in prereleases
    step: Literal["major", "minor", "patch", "all"] = "all"  # keep only the newest release of each such series
    extras: tuple[str, ...] = ()  # the extras to install it with
    where: str = field(default="", compare=False)  # the file and line, or the flag, that asked for it


@dataclass(frozen=True, slots=True)
class Needs:
    """Needs are what is to be installed, as read from any kind of file or flag."""

    requirements: tuple[str, ...] = ()  # packages to take from an index
    constraints: tuple[str, ...] = ()  # limits on packages, which install nothing themselves
    sources: tuple[str, ...] = ()  # absolute paths and URLs of things to build or install as they are
    notes: tuple[str, ...] = ()  # remarks for the user, such as an option that is ignored
    places: dict[str, str] = field(default_factory=dict, compare=False)  # where each requirement is written, by name
    requires_python: str = ""  # the range of Pythons that the files allow
    index_lines: tuple[IndexLine, ...] = ()  # what the files say about indexes
    rules: Rules = field(default_factory=Rules)  # reserved names and overrides
    heeded: tuple[str, ...] = ()  # the files whose [tool.uv] constraints and overrides are among these

    @classmethod
    def join(cls, parts: Iterable[Needs]) -> Needs:
        """Return the needs of all the parts, in their order."""
        parts = list(parts)
        places: dict[str, str] = {}
        for part in reversed(parts):  # so that the first place of a package wins
            places.update(part.places)
        index_lines = chain.from_iterable(part.index_lines for part in parts)
        return cls(
            requirements=tuple(chain.from_iterable(part.requirements for part in parts)),
            constraints=tuple(chain.from_iterable(part.constraints for part in parts)),
            sources=tuple(chain.from_iterable(part.sources for part in parts)),
            notes=tuple(chain.from_iterable(part.notes for part in parts)),
            places=places,
            requires_python=",".join(part.requires_python for part in parts if part.requires_python),
            index_lines=tuple(dict.fromkeys(index_lines)),
            rules=Rules.join(part.rules for part in parts),
            heeded=tuple(chain.from_iterable(part.heeded for part in parts)),
        )


class Choice(NamedTuple):
    """A choice says which of a project's dependency groups and extras to install."""

    groups: frozenset[str] = frozenset()
    extras: frozenset[str] = frozenset()
    all_extras: bool = False


@dataclass(frozen=True, slots=True)
class Matrix:
    """A matrix holds the settings of a search, from a matrix file, flags and a script's header."""

    packages: tuple[PackageAxis, ...] = ()  # the axes, other than Python
    python: tuple[str, ...] = ()  # labels such as "3.13t", or one absolute path
    python_is_axis: bool = False  # whether the Pythons form an axis of the grid
    requires_python: str = ""  # from a script's header; guides the choice when `python` is empty
    tested_pythons: tuple[str, ...] = ()  # the series that a project says it is tested on; they guide it too
    needs: Needs = field(default_factory=Needs)  # `with`, `constraints` and `requirements` together
    resolve: When = "era"
    timeout: float = 120  # seconds for one run
    repeat: int = 1  # how often a cell is run before a pass is believed
    inputs: tuple[str, ...] = ()  # absolute glob patterns of files that the repro reads
    writable: tuple[str, ...] = ()  # absolute real paths at which the repro's writes are kept
    match: str = ""  # a regular expression that picks out the wanted failure
    compare: Compare | None = None  # what is compared with a reference, if more than the exit status counts
    tolerance: float = 1.5  # the factor by which time or memory may exceed the reference's
    known_good: dict[str, str] = field(default_factory=dict)  # versions that are said to pass, by axis
    known_bad: dict[str, str] = field(default_factory=dict)  # versions that are said to fail, by axis
    # Combinations to leave out, each as versions or ranges by axis.
    exclude: tuple[dict[str, tuple[str, ...]], ...] = ()
    build: BuildPolicy = field(default_factory=BuildPolicy)  # which releases may be built from source
    force: bool = False  # whether a cell's versions win over declared requirements
    sandbox: bool = False  # whether the repro runs in the sandbox
    is_isolated: bool = False  # a draft is involved, so of the user's files runs see only `inputs`
    env: dict[str, str] = field(default_factory=dict)  # environment variables for the repro
    places: dict[str, str] = field(default_factory=dict, compare=False)  # where each key was set
