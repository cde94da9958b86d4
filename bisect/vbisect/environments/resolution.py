"""From a request to a resolved set, with either backend."""

from __future__ import annotations

import msgspec

from vbisect.environments.builds import Builder, backend_for
from vbisect.environments.era import Era
from vbisect.environments.pip import Pip
from vbisect.environments.pip_resolver import PipResolver
from vbisect.environments.review import fallback_warning, passed_over
from vbisect.environments.uv_resolver import UvResolver
from vbisect.errors import MachineError
from vbisect.index.catalog import Catalog
from vbisect.model.environment import BuildSettings, Environment, Hole, Request, Unavailable
from vbisect.model.fingerprint import fingerprint
from vbisect.model.requirement import allows, in_force
from vbisect.system.cache import Cache
from vbisect.system.uv import Uv

# Until Python 3.12 every environment had setuptools, so packages import `pkg_resources` undeclared.
_WITH_PKG_RESOURCES = "setuptools<81"
_FIRST_WITHOUT_SETUPTOOLS = (3, 12)


class Resolver:
    def __init__(
        self, uv: Uv, pip: Pip, builder: Builder, catalog: Catalog, cache: Cache, settings: BuildSettings
    ) -> None:
        self._uv, self._pip, self._builder = uv, pip, builder
        self._catalog, self._cache, self._settings = catalog, cache, settings

    def resolve(self, request: Request) -> Environment:
        if self._lacks_setuptools(request):
            requirements = (*request.requirements, _WITH_PKG_RESOURCES)
            try:
                return self._resolve(msgspec.structs.replace(request, requirements=requirements))
            except Unavailable as trouble:
                if "setuptools" not in trouble.hole.reason:
                    raise
        return self._resolve(request)

    def _lacks_setuptools(self, request: Request) -> bool:
        python = request.python
        if request.exact or python.series >= _FIRST_WITHOUT_SETUPTOOLS:
            return False
        named = [each.name for each in in_force(request.requirements, python)] + [w.name for w in request.wheels]
        return "setuptools" not in named and bool(self._catalog.releases("setuptools"))

    def _resolve(self, request: Request) -> Environment:
        era = Era(request, self._catalog, self._settings.policy)
        backend = backend_for(request.python, self._settings)
        mended: tuple[str, ...] = ()
        if backend == "uv":
            uv = UvResolver(era, self._uv, self._builder, self._cache)
            packages, forced = uv.resolve(), uv.forced
            mended = tuple(name for name, version in packages.items() if (name, version) in uv.mended)
        else:
            pip = PipResolver(era, self._pip, self._builder, self._cache, self._settings)
            packages, forced = pip.resolve(), pip.forced
        if not forced:
            _check_requested(request, packages)

        digests = {wheel.name: wheel.digest for wheel in request.wheels}
        built, warnings = [], era.anachronisms(packages)
        for name in sorted(packages.keys() - digests.keys()):
            pick = self._catalog.release(name, packages[name])
            if pick is None and backend == "uv":
                raise MachineError(f"{name} {packages[name]} is newer than our release list", "use --refresh")
            file, reason = era.fit(pick) if pick else (None, f"the index has no {name} {packages[name]}")
            if pick is None or file is None:
                raise Unavailable(Hole("uninstallable", reason))
            packages[name], digests[name] = pick.label, file.digest
            if not file.is_wheel:
                built.append(name)
                digests[name] = fingerprint(file.digest, self._settings.variables)
            if name not in era.exempt and (warning := fallback_warning(pick, passed_over(era, packages, pick))):
                warnings.append(warning)
        return Environment(
            request.python, dict(sorted(packages.items())), digests, backend, request.wheels,
            built=tuple(built), mended=mended, forced=forced, warnings=tuple(warnings),
        )  # fmt: skip


def _check_requested(request: Request, packages: dict[str, str]) -> None:
    for requirement in in_force(request.requirements, request.python):
        version = packages.get(requirement.name)
        if version is None or not allows(requirement, version):
            raise MachineError(f"asked for {requirement}, but the resolver chose {version or 'nothing'}")
