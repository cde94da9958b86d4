"""Which releases of a package a request may see."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from vbisect.index.catalog import Catalog
from vbisect.model.release import BuildPolicy, Fit, Release
from vbisect.model.request import Request
from vbisect.model.requirement import exact_version, in_force

_NO_CUTOFF = datetime.max.replace(tzinfo=UTC)


def timestamp(moment: datetime) -> str:
    """uv reads a bare date as local time."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass
class Era:
    request: Request
    catalog: Catalog
    policy: BuildPolicy
    extended: dict[str, datetime] = field(default_factory=dict)

    def __post_init__(self) -> None:
        python = self.request.python
        stated = in_force(self.request.constraints + self.request.requirements, python)
        self.pins = {each.name: version for each in stated if (version := exact_version(each))}
        self.exempt = {*self.pins, *self.request.undated}

    def cutoff(self, name: str) -> datetime:
        if self.request.cutoff is None or name in self.exempt:
            return _NO_CUTOFF
        return self.extended.get(name, self.request.cutoff)

    def is_out(self, release: Release) -> bool:
        return release.uploaded is None or release.uploaded < self.cutoff(release.name)

    def releases(self, name: str) -> list[Release]:
        return [release for release in self.catalog.releases(name) if self.is_out(release)]

    def fit(self, release: Release) -> Fit:
        return release.fit(self.request.python, self.policy)

    def hides_file_of(self, release: Release) -> bool:
        """uv dates each file, so it misses a wheel that came after its release, or has no date."""
        file = self.fit(release).file
        if file is None or self.request.cutoff is None or release.name in self.exempt:
            return False
        return file.uploaded is None or file.uploaded >= self.request.cutoff

    def extend(self, name: str) -> bool:
        """Let later releases in: the next that installs, then all. Upload times can lie."""
        later = [r for r in self.catalog.releases(name) if not self.is_out(r) and self.fit(r).file]
        dates = [release.uploaded for release in later if release.uploaded]
        if dates:
            self.extended[name] = _NO_CUTOFF if name in self.extended else min(dates) + timedelta(days=1)
        return bool(dates)

    def anachronisms(self, packages: dict[str, str]) -> list[str]:
        cutoff = self.request.cutoff
        picks = [self.catalog.release(name, packages[name]) for name in self.extended if name in packages]
        return [
            f"{pick} is dated {pick.uploaded:%Y-%m-%d}, after its cell's era, but no earlier release would do"
            for pick in picks
            if pick and pick.uploaded and cutoff and pick.uploaded > cutoff
        ]
