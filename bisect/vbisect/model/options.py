"""Options say how to go about a job, whereas the matrix says what is asked."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from vbisect.errors import InputError
from vbisect.model.environment import BackendName

# "lean" is an audit of axes that reach the newest release. It takes a failure that lasts until then to have no gaps.
Effort = Literal["quick", "lean", "audit", "all"]


@dataclass(frozen=True, slots=True)
class IndexOptions:
    """These options say where packages are looked for."""

    default_index: str | None = None  # the URL of the index to use in place of the usual one
    index: tuple[str, ...] = ()  # URLs of further indexes
    find_links: tuple[str, ...] = ()  # folders or pages that list package files
    no_index: bool = False  # whether only those are used
    offline: bool = False  # whether only the cache is used
    refresh: bool = False  # whether cached listings, resolutions and failed builds are made anew
    adds_to_default: bool = False  # whether the files of `index` count beside the default one's, and do not hide those


@dataclass(frozen=True, slots=True)
class Options:
    """These options hold for a whole call of vbisect."""

    index: IndexOptions = IndexOptions()
    cache_dir: Path | None = None
    cache_size: int | None = None  # the limit of the cache, in bytes
    jobs: int | None = None  # how many runs may go on at once
    effort: Effort = "audit"  # how much of the grid is run rather than inferred
    max_runs: int | None = None  # how many runs the call may make in all
    max_memory: int | None = None  # the limit of one run, in bytes
    confidence: float = 0.99  # how sure a pass must be where the bug is flaky
    rerun: bool = False  # whether stored runs are ignored
    is_gate: bool = False  # whether its exit code is a verdict, as with --check and `verify`
    backend: BackendName = "uv"  # the tool that makes environments
    build_timeout: float = 600  # seconds for one build from source
    cluster: str | None = None  # the address of a Dask scheduler, or "local"
    outputs: tuple[Path, ...] = ()  # reports about to be written, which are no input of the repro
    time_limit: float | None = None  # the seconds after which no run starts
    why: bool = False  # whether the changed code of each culprit is looked for

    def __post_init__(self) -> None:
        """Raise InputError if a value is out of range."""
        if not 0 < self.confidence < 1:
            raise InputError("the confidence must lie between 0 and 1", "as in --confidence 0.99")
        if self.effort not in ("quick", "audit", "all"):
            raise InputError(f"there is no effort `{self.effort}`", "choose quick, audit or all")
        limits = {"jobs": self.jobs, "max-runs": self.max_runs, "build-timeout": self.build_timeout}
        for name, value in limits.items():
            if value is not None and not 0 < value < float("inf"):
                raise InputError(f"{name} must be above 0, not {value}", f"as in --{name} 4")

    @property
    def needs_own_runs(self) -> bool:
        """Return whether the runs of a call that has finished are of no use, even as a guide."""
        return self.is_gate or self.effort == "all"

    @property
    def is_remote(self) -> bool:
        """Return whether cells run on other machines."""
        return self.cluster not in (None, "", "local")
