"""Resolving with uv, which sees wheels only.

Left to build, uv would do so in mid-resolution, with no time limit and the tools of the wrong day.
Instead, whatever trips it (a late wheel, old metadata, a source release) is mended, and it is asked
again.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from packaging.utils import canonicalize_name

from vbisect.environments import uv_errors
from vbisect.environments.backend import Resolution
from vbisect.environments.builds import Builder
from vbisect.environments.era import Era, timestamp
from vbisect.environments.review import is_inevitable, passed_over
from vbisect.errors import MachineError
from vbisect.model.environment import Hole
from vbisect.model.release import Declared, Release
from vbisect.model.requirement import in_force, parsed
from vbisect.system.cache import Cache
from vbisect.system.processes import Finished
from vbisect.system.uv import Uv

_MOST_ATTEMPTS = 40
_MOST_MENDED = 12  # releases per package and attempt


class UvResolver:
    def __init__(self, era: Era, uv: Uv, builder: Builder, cache: Cache) -> None:
        self._era, self._uv, self._builder, self._cache = era, uv, builder, cache
        self._request, self._catalog = era.request, era.catalog
        self._local = {wheel.name: wheel.version for wheel in era.request.wheels}
        self._self_dated: set[str] = set()  # exempt from uv's cutoff, and bounded by constraints instead
        self._built: dict[tuple[str, str], Path] = {}
        self._stubs: set[str] = set()  # shown to uv without metadata, to learn which version it wants
        self._stubbed: set[str] = set()
        self._doubted: set[tuple[str, str]] = set()
        self._refresh = era.catalog.indexes.refresh
        self._excuse: Hole | None = None
        self._mended: dict[tuple[str, str], Declared] = {}
        self._forced = False

    def resolve(self) -> Resolution | Hole:
        packages = self._settle()
        if isinstance(packages, Hole):
            return packages
        for name, version in packages.items():
            if not version:
                return Hole("uninstallable", f"{name} is required by URL; list that URL in `with`")
            if name not in self._local and self._catalog.release(name, version) is None:
                raise MachineError(f"{name} {version} is newer than our release list", "use --refresh")
        return Resolution(
            packages, self._forced, tuple(name for name, v in packages.items() if (name, v) in self._mended)
        )

    def _settle(self) -> dict[str, str] | Hole:
        for requirement in in_force(self._request.requirements, self._request.python):
            version = self._era.pins.get(requirement.name)
            if version and isinstance(hole := self._offer(self._catalog.release(requirement.name, version)), Hole):
                return hole
        # uv's cache alone is ten times quicker, but steps over what it lacks: so its answer needs proof.
        if not self._refresh:
            result, packages = self._compile("--offline")
            if result.status == 0 and (not all(packages.values()) or is_inevitable(self._era, packages)):
                return packages
        for _ in range(_MOST_ATTEMPTS):
            result, packages = self._compile()
            if result.status:
                uv_errors.require_no_solution(result)
                if dead_end := self._mend_failure(result.stderr):
                    return dead_end
            elif not all(packages.values()) or not (self._stubs or self._mend_fallbacks(packages)):
                return packages
            elif dead_end := self._build_stubs(packages):
                return dead_end
        return Hole("uninstallable", "no resolution settled")

    def _mend_failure(self, text: str) -> Hole | None:
        bounded = [name for name in sorted(self._self_dated) if re.search(rf" {re.escape(name)}[<>=!]", text)]
        names = [canonicalize_name(name) for name in uv_errors.troubled_packages(text)]
        stubs, self._stubs = self._stubs, set()
        if any(mends := [self._mend(name, text) for name in names]):
            self._stubs |= stubs
            return next((mend for mend in mends if isinstance(mend, Hole)), None)
        if stubs or self._distrust(text):
            return None
        if self._request.forced and not self._forced:
            self._forced = True
            return None
        for name in names + bounded:
            if self._era.extend(name):
                self._self_dated.add(name)
                self._stubbed.discard(name)
                return None
        return self._excuse or uv_errors.as_hole(text)

    def _mend(self, name: str, text: str) -> bool | Hole:
        releases = self._era.releases(name)[::-1]
        if version := self._era.pins.get(name):
            pinned = self._catalog.release(name, version)
            return pinned is not None and (self._mend_metadata([pinned]) or self._offer(pinned))
        if unreadable := re.search(rf"Metadata for `{re.escape(name)}` \(v([^)]+)\)", text):
            named = self._catalog.release(name, unreadable[1])
            if named and self._mend_metadata([r for r in releases if r.version <= named.version]):
                return True
        if self._date_ourselves(releases):
            return True
        files = (self._era.fit(release).file for release in releases)
        if name not in self._stubbed and any(not file or not file.is_wheel for file in files):
            self._stubs.add(name)
            self._stubbed.add(name)
            return True
        return False

    def _distrust(self, text: str) -> bool:
        """To uv, a sign-in page or a stale listing looks exactly like a missing release."""
        for name, version in uv_errors.absent_packages(text):
            name = canonicalize_name(name)
            listed = self._era.releases(name)
            if any(r.label == version for r in listed) or (listed and f"{name} was not found" in text):
                if self._refresh or self._catalog.indexes.offline:
                    raise MachineError(f"the index lists {name} to vbisect but not to uv", "try again")
                self._refresh = True
                return True
        return False

    def _build_stubs(self, packages: Mapping[str, str]) -> Hole | None:
        stubs, self._stubs = self._stubs, set()
        self._stubbed -= stubs - packages.keys()  # another stub hid the need for these
        for name in sorted(stubs & packages.keys()):
            release = self._catalog.release(name, packages[name])
            if release and (reason := self._era.fit(release).reason):
                self._excuse = Hole("uninstallable", reason)
            elif isinstance(hole := self._offer(release), Hole):
                return hole
        return None

    def _mend_fallbacks(self, packages: Mapping[str, str]) -> bool:
        mended = False
        for name, version in packages.items():
            pick = self._catalog.release(name, version)
            newer = passed_over(self._era, packages, pick) if pick and name not in self._era.exempt else []
            newer = [release for release in newer if self._era.fit(release).file]
            if newer:
                mend = self._date_ourselves(newer) or self._mend_metadata(newer) or self._offer(newer[0])
                if isinstance(mend, Hole):
                    continue  # the older wheel stays, and the review warns of it
                self._check_reachable(newer[0])
                # A garbled download makes uv step back too, without a word; so it must say so twice.
                mended |= mend or (name, version) not in self._doubted
                self._doubted.add((name, version))
        return mended

    def _check_reachable(self, release: Release) -> None:
        """uv also backs off from a release whose dependency the index refuses to list."""
        file = self._era.fit(release).file
        if file and file.is_wheel:
            for requirement in in_force(self._catalog.declared(file).requires, self._request.python):
                self._catalog.releases(requirement.name)

    def _date_ourselves(self, releases: list[Release]) -> bool:
        hidden = next(filter(self._era.hides_file_of, releases), None)
        if hidden is None or hidden.name in self._self_dated:
            return False
        self._self_dated.add(hidden.name)
        return True

    def _mend_metadata(self, releases: list[Release]) -> bool:
        before = len(self._mended)
        for release in [r for r in releases if (r.name, r.label) not in self._mended][:_MOST_MENDED]:
            file = self._era.fit(release).file
            if file and file.is_wheel:
                declared = self._catalog.declared(file)
                if not declared.legacy:
                    break
                self._mended[release.name, release.label] = declared
        return len(self._mended) > before

    def _offer(self, release: Release | None) -> bool | Hole:
        """Build a source release, so that uv finds a wheel of it."""
        if release is None or (release.name, release.label) in self._built:
            return False
        if (file := self._era.fit(release).file) and file.is_wheel:
            return False
        from vbisect.index.metadata import read_wheel

        wheel = self._builder.wheel(release.name, release.label, self._request.python)
        if isinstance(wheel, Hole):
            return wheel
        self._built[release.name, release.label] = wheel
        self._self_dated.add(release.name)
        if (declared := read_wheel(wheel)).legacy:
            self._mended[release.name, release.label] = declared
        return True

    def _compile(self, *flags: str) -> tuple[Finished, dict[str, str]]:
        request = self._request
        direct = [f"{w.name}[{','.join(w.extras)}] @ {Path(w.path).as_uri()}" for w in request.wheels]
        overrides = [text for text in request.requirements if parsed(text).name in request.forced]
        with self._cache.scratch() as scratch:

            def write(name: str, lines: Iterable[str]) -> Path:
                (scratch / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
                return scratch / name

            # uv keeps the versions that it finds in its output file, wherever it can.
            output = write("out.txt", (f"{name}=={version}" for name, version in request.preferred.items()))
            result = self._uv(
                "pip", "compile", write("in.txt", [*request.requirements, *direct]),
                "--constraints", write("constraints.txt", [*request.constraints, *self._date_bounds()]),
                "--overrides", write("overrides.txt", [*overrides, *direct] if self._forced else []),
                "--output-file", output, "--python", request.python.path, *flags, *self._flags(),
                config=write("uv.toml", metadata_settings(self._mended, self._stubs)),
            )  # fmt: skip
            lines = re.findall(r"^([\w.-]+)(?:==(\S+)| @ )", output.read_text(encoding="utf-8"), re.MULTILINE)
        # What a package requires by URL has no version.
        return result, {name: version or self._local.get(name, "") for name, version in lines}

    def _flags(self) -> Iterator[str]:
        yield from ("--no-header", "--no-annotate", "--only-binary=:all:", *self._catalog.indexes.uv_flags())
        yield from (f"--no-binary={name}" for name in self._stubs)
        yield from (f"--find-links={wheel.parent.as_uri()}" for wheel in self._built.values())
        if self._request.exact:
            yield "--no-deps"
        if self._refresh and not self._catalog.indexes.offline:
            yield "--refresh"
        if self._request.cutoff:
            yield f"--exclude-newer={timestamp(self._request.cutoff)}"
            yield from (f"--exclude-newer-package={name}=false" for name in self._era.exempt | self._self_dated)

    def _date_bounds(self) -> Iterator[str]:
        for name in self._self_dated:
            later = [release for release in self._catalog.releases(name) if not self._era.is_out(release)]
            if later:
                yield name + ",".join(f"!={release.label}" for release in later)


def metadata_settings(mended: Mapping[tuple[str, str], Declared], stubs: Iterable[str] = ()) -> Iterator[str]:
    """uv.toml lines that replace what packages declare."""
    for (name, version), declared in mended.items():
        yield f'[[dependency-metadata]]\nname = "{name}"\nversion = "{version}"'
        yield f"requires-dist = {json.dumps(declared.requires)}\nprovides-extras = {json.dumps(declared.extras)}"
    for name in stubs:
        yield f'[[dependency-metadata]]\nname = "{name}"'
