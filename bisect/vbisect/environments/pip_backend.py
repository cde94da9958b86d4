"""virtualenv and pip as a backend. What pip downloads is the resolved set."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from vbisect.environments import uv_errors
from vbisect.environments.backend import Resolution
from vbisect.environments.builds import Builder, failed_build
from vbisect.environments.era import Era
from vbisect.environments.pip import BuildWheel, Pip
from vbisect.environments.refusals import refused_file
from vbisect.model.archives import SOURCE_SUFFIXES, ZSTANDARD
from vbisect.model.environment import BuildSettings, Environment, Hole
from vbisect.model.interpreter import Interpreter
from vbisect.model.release import Release
from vbisect.model.requirement import in_force, pins_of
from vbisect.system.cache import Cache
from vbisect.system.confinement.jail import Jail
from vbisect.system.processes import Argv, Finished

# For example "No matching distribution found for lib>=2".
_MISSING = re.compile(r"No matching distribution found for (?P<requirement>(?P<name>[\w.-]+)\S*)")
_CONFLICT = re.compile(r"ResolutionImpossible|conflicting dependencies")
_BUILD_FAILED = re.compile(r"Command errored out|subprocess-exited-with-error|metadata-generation-failed")
_WRONG_PYTHON = re.compile(r"[^\n]*requires a different Python[^\n]*")
_SOURCES = "|".join(map(re.escape, SOURCE_SUFFIXES))
# For example lib-1.0-py3-none-any.whl or lib-1.0.tar.gz.
_FILE_NAME = re.compile(rf"(?P<name>.+?)-(?P<version>\d[^-]*?)(?:-.+\.whl|{_SOURCES})", re.IGNORECASE)


class PipBackend:
    """Resolves, builds and installs with virtualenv and pip."""

    is_relocatable = False  # its scripts name their Python by its whole path

    def __init__(self, pip: Pip, cache: Cache, settings: BuildSettings) -> None:
        self._pip = pip
        self._cache = cache
        self._settings = settings

    def build(self, era: Era, source: Path, output: Path) -> Finished:
        """Build a wheel into the folder `output` with the era's build tools, and return how pip ended."""
        arguments: Argv = ["wheel", "--no-deps", "-w", output, source]
        return self._pip.run(era, *arguments, variables=self._settings.variables, timeout=self._settings.timeout)

    def build_confined(self, python: Interpreter, source: Path, output: Path, tools: Path, jail: Jail) -> Finished:
        """Build a wheel in the sandbox with only the wheels in `tools`, and return how pip ended."""
        arguments: Argv = ["wheel", "--no-deps", "-w", output, source]
        variables = self._settings.variables | {"PIP_FIND_LINKS": tools.as_uri()}
        return self._pip.confined(python, *arguments, jail=jail, variables=variables, timeout=self._settings.timeout)

    def create(self, python: Interpreter, root: Path) -> None:
        """Make an empty virtual environment at `root`."""
        self._pip.make_environment(python, root)

    def install(self, environment: Environment, name: str, wheel: Path, root: Path) -> Finished:
        """Install a package of the environment, alone, in the one at `root`. Return how pip ended."""
        return self._pip.install(environment.python, root, wheel)

    def resolve(self, era: Era, builder: Builder) -> Resolution | Hole:
        """Return the versions that satisfy the era's request, or why there are none."""
        request = era.request
        stated = list(in_force(request.requirements, request.python))
        if request.exact:
            pinned = {requirement.name: era.pins[requirement.name] for requirement in stated}
            local = {wheel.name: wheel.version for wheel in request.wheels}
            return Resolution(pinned | local)
        wheel_paths = [wheel.path for wheel in request.wheels]
        resolution = self._download(era, builder, [*request.requirements, *wheel_paths])
        if isinstance(resolution, Hole) and request.forced:
            return self._resolve_forced(era, builder, stated)
        return resolution

    def _resolve_forced(self, era: Era, builder: Builder, stated: list[Requirement]) -> Resolution | Hole:
        """Return a resolution with the forced packages at their pins, whatever they require of each other.

        pip has no overrides. So it resolves what those packages need, leaving out each other.
        """
        from vbisect.index.metadata import read_wheel

        request = era.request
        forced = {need.name: era.pins[need.name] for need in stated if need.name in request.forced}
        wheels = {name: builder.wheel(name, version, request.python) for name, version in forced.items()}
        wheels |= {wheel.name: Path(wheel.path) for wheel in request.wheels}
        needs = list(stated)
        for name, wheel in wheels.items():
            if isinstance(wheel, Hole):
                return wheel
            extras: list[str] = []
            for requirement in stated:
                if requirement.name == name:
                    extras += requirement.extras
            needs += in_force(read_wheel(wheel).requires, request.python, extras)

        # Their markers are known to hold, so they are cut off.
        others = [str(need).partition(";")[0] for need in needs if need.name not in wheels]
        packages = {}
        if others:
            resolution = self._download(era, builder, others)
            if isinstance(resolution, Hole):
                return resolution
            packages = resolution.packages
        local = {wheel.name: wheel.version for wheel in request.wheels}
        return Resolution(packages | forced | local, forced=True)

    def _download(self, era: Era, builder: Builder, requirements: list[str]) -> Resolution | Hole:
        """Return the versions that pip downloads for the requirements, or why it cannot.

        After a failure, it gives up preferred versions first, and then lets in later releases of a missing package.
        """
        preferred = {name: version for name, version in era.request.preferred.items() if name not in era.pins}
        while True:
            result, packages = self._attempt(era, builder, requirements, pins_of(preferred))
            if result.status == 0:
                return Resolution(packages)
            if preferred:
                preferred = _still_preferred(preferred, result.output)
                continue
            missing = _MISSING.search(result.output)
            if missing is None or not era.extend(canonicalize_name(missing["name"])):
                return self._explain(era, result)

    def _attempt(
        self, era: Era, builder: Builder, requirements: list[str], more_constraints: Iterable[str]
    ) -> tuple[Finished, dict[str, str]]:
        """Run `pip download` once. Return how it ended, and the versions that it downloaded."""

        def build_wheel(release: Release) -> Path | Hole:
            """Return a wheel of a source release, so that pip does not run the source outside the sandbox."""
            return builder.wheel(release.name, release.label, era.request.python)

        settings = self._settings
        build: BuildWheel | None = None
        if settings.sandbox:
            build = build_wheel
        with self._cache.scratch() as scratch:
            constraints = scratch / "constraints.txt"
            constraints.write_text("\n".join([*era.request.constraints, *more_constraints]), encoding="utf-8")
            arguments: Argv = ["download", "--dest", scratch / "files", "--constraint", constraints, *requirements]
            if era.request.python.series < (3,):  # its default resolver fails on a constraint that nothing uses
                arguments = [*arguments, "--use-feature=2020-resolver"]
            result = self._pip.run(era, *arguments, build=build, variables=settings.variables, timeout=settings.timeout)
            return result, _versions_in(scratch / "files")

    def _explain(self, era: Era, result: Finished) -> Hole:
        """Return the hole that a failed `pip download` stands for. Raise if its cause is not one that lasts."""
        text = result.output
        if _CONFLICT.search(text):
            cause = text.partition("The conflict is caused by:")[2].partition("To fix this")[0]
            lines = [line.strip() for line in cause.splitlines() if line.strip()]
            return Hole("conflict", "; ".join(lines) or "pip says so")
        if result.stopped or _BUILD_FAILED.search(text):
            return failed_build("a source release", result, self._settings.timeout)
        if missing := _MISSING.search(text):
            return _explain_missing(era, canonicalize_name(missing["name"]), missing["requirement"])
        if refusal := _WRONG_PYTHON.search(text):
            return Hole("uninstallable", refusal[0])
        if reason := refused_file(result):
            return Hole("uninstallable", reason)
        raise uv_errors.fault(text, "resolve with pip")


def _still_preferred(preferred: Mapping[str, str], output: str) -> dict[str, str]:
    """Return the preferred versions without those that pip blames for its failure, or none if it blames none."""
    blamed = [name for name in preferred if re.search(rf"\(constraint\) {re.escape(name)}==", output, re.IGNORECASE)]
    if not blamed:
        return {}
    return {name: version for name, version in preferred.items() if name not in blamed}


def _versions_in(folder: Path) -> dict[str, str]:
    """Return the versions of the wheels and source archives in a folder, by name."""
    versions: dict[str, str] = {}
    for path in folder.glob("*"):
        if match := _FILE_NAME.fullmatch(path.name):
            versions[canonicalize_name(match["name"])] = str(Version(match["version"]))
    return versions


def _explain_missing(era: Era, name: str, requirement: str) -> Hole:
    """Return the hole for a requirement for which pip found no release."""
    if version := era.pins.get(name):
        file = era.file_of(name, version)
        if file and file.name.lower().endswith(ZSTANDARD):
            return Hole("uninstallable", f"pip cannot unpack {file.name}")
        # pip is shown only the pinned release, so it finds none for a requirement that excludes it.
        if file:
            return Hole("conflict", f"{requirement} is required")
    return Hole("uninstallable", f"no release for {requirement} installs on this Python")
