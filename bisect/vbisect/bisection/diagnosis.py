"""When nothing passes: guess why, and try the remedy before giving it."""

import dataclasses
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from packaging.version import Version

from vbisect.bisection.advice import keep_at
from vbisect.bisection.attribution import attribute
from vbisect.bisection.grid_search import Search
from vbisect.execution.probe import Probe
from vbisect.judges.missing_modules import missing_modules
from vbisect.judges.observation import Observation, alike
from vbisect.model.findings import Diagnosis
from vbisect.model.modules import PACKAGES, package_of
from vbisect.model.request import Request
from vbisect.model.requirement import exact_version, is_plain, parsed
from vbisect.planning.plan import Plan

_MOST_DIAGNOSES = 3
# Any other module's name may be a stranger's package on the index, so it is never installed on a guess.
_WELL_KNOWN = {*PACKAGES, "pkg_resources", "packaging", "six", "setuptools", "typing_extensions", "numpy", "requests"}
# Modules that were removed from the standard library, and the last Python that has each.
_GONE_FROM_PYTHON = {
    "distutils": "3.11",
    "imp": "3.11",
    "asyncore": "3.11",
    "cgi": "3.12",
    "pipes": "3.12",
    "imghdr": "3.12",
    "audioop": "3.12",
    "crypt": "3.12",
    "telnetlib": "3.12",
}

# As in "ValueError: numpy.dtype size changed, may indicate binary incompatibility".
_NUMPY_2 = re.compile(r"compiled using NumPy 1\.x|_ARRAY_API not found|numpy\.dtype size changed|NumPy 2\.0")
# As in "TypeError: Descriptors cannot not be created directly." Some releases do say "not" twice.
_PROTOBUF_4 = re.compile(r"Descriptors cannot (not )?be created directly")
# As in "AttributeError: module 'collections' has no attribute 'Mapping'".
_OTHER_PYTHON = re.compile(
    r"SyntaxError|ImportError: cannot import name '\w+' from 'collections'|.*'collections' has no"
)
# As in "ImportError: libGL.so.1: cannot open shared object file".
_OTHER_PLATFORM = re.compile(
    r"(?i)only (supported|available|works) on (mac|os ?x|windows|linux)|cannot open shared object|GLIBC_"
)
# As in `pytest; extra == "test"`.
_EXTRA_MARKER = re.compile(r"""extra\s*==\s*["'](.+?)["']""")


class Guess(NamedTuple):
    """A guess is a possible cause of a failure, with its remedy."""

    cause: str
    remedy: str
    trial: Request | None = None  # the same cell with the remedy applied, if that can be tried
    otherwise: str = ""  # for a cause that is certain, the remedy to give if the trial does not help


def missing_groups(observation: Observation, unchosen: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Yield a hint on how to install each module that a failed run could not import.

    `unchosen` has the requirements that each unused flag, such as `--group test`, would add.
    """
    output = ""
    if observation.run and observation.run.status:
        output = observation.run.stdout + observation.run.stderr
    missing = missing_modules(output)
    for module in dict.fromkeys(name.partition(".")[0] for name in missing):
        package = package_of(module)
        if flags := _flags_installing(package, unchosen):
            yield f"`{module}` is missing; {' or '.join(flags)} installs it"
        elif module in missing and package not in observation.packages and module not in _GONE_FROM_PYTHON:
            yield f"`{module}` is missing; name its package with --with"


def _flags_installing(package: str, unchosen: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the flags that would add a requirement on a package."""
    spelling = re.escape(package).replace(r"\-", "[-_.]")
    # For `toml` this matches `toml>=1`, `pytoml` and `python-toml`, but not `toml-sort`.
    pattern = re.compile(rf"(py|python-)?{spelling}(-python)?(?![\w.-])", re.IGNORECASE)
    return [flag for flag, requirements in unchosen.items() if any(map(pattern.match, requirements))]


def extras_in(requires: Iterable[str]) -> dict[str, list[str]]:
    """Return the requirements of each extra in a package's metadata, by the flag that selects it.

    The extras of a setup.py are known only from the metadata that it built.
    """
    by_flag: dict[str, list[str]] = {}
    for requirement in requires:
        for extra in _EXTRA_MARKER.findall(requirement):
            by_flag.setdefault(f"--extra {extra}", []).append(requirement)
    return by_flag


def diagnoses(probe: Probe, plan: Plan, search: Search) -> tuple[Diagnosis, ...]:
    """Return the likely causes of the failures that cover the most cells. Each is looked into in its newest cell."""
    era_plan = dataclasses.replace(plan, resolve="era")
    newest_cells = {tally.outcome: cell for cell, tally in sorted(search.evidence.items()) if tally.outcome.failed}
    widest_first = sorted(newest_cells, key=lambda outcome: -search.state.regions[outcome].bit_count())

    results = []
    for outcome in widest_first[:_MOST_DIAGNOSES]:
        cell = newest_cells[outcome]
        era_request = None
        if plan.resolve != "era" and plan.can_date:
            era_request = era_plan.request(cell)
        diagnosis = _diagnose(probe, plan.request(cell), search.observations[cell], era_request)
        if diagnosis and diagnosis not in results:
            results.append(diagnosis)
    return tuple(results)


def _diagnose(probe: Probe, request: Request, failing: Observation, era_request: Request | None) -> Diagnosis | None:
    """Return a remedy that makes one failing cell pass, or else the first guess that no trial refutes, or None.

    `era_request` is the same cell resolved as of its own day, if it was not.
    """
    unrefuted = []
    for guess in _guesses(request, failing):
        if guess.trial:
            trial = probe.confirm(guess.trial)
            if trial.outcome.passed:
                return Diagnosis(guess.cause, guess.remedy, tested=True)
            if not trial.runs or alike(trial, failing):  # the remedy cannot be installed, or changes nothing
                if guess.otherwise:
                    unrefuted.append(Diagnosis(guess.cause, guess.otherwise))
                continue
        unrefuted.append(Diagnosis(guess.cause, guess.remedy))

    if diagnosis := _diagnose_by_date(probe, request, failing, era_request):
        return diagnosis
    if unrefuted:
        return unrefuted[0]
    return None


def _diagnose_by_date(
    probe: Probe, request: Request, failing: Observation, era_request: Request | None
) -> Diagnosis | None:
    """Return the dependencies that are to blame if the cell passes with those of its era, or of today; else None."""
    if era_request:
        other_request = era_request
        remedy = 'resolve = "era"'
    else:
        other_request = request.as_of(None)
        remedy = 'resolve = "today"'
    if other_request == request:
        return None
    other = probe.confirm(other_request)
    if not other.outcome.passed:
        return None

    culprits = attribute(probe, other, failing).culprits
    pins = []
    for culprit in culprits:
        if culprit.before and culprit.after:
            pins.append(keep_at(probe, culprit.name, culprit.before, culprit.after))
    if pins:
        remedy += f", or constraints = {json.dumps(pins)}"
    named = " with ".join(f"{culprit.name} {culprit.after or 'missing'}" for culprit in culprits)
    return Diagnosis(f"{named} is to blame, not the matrix's packages", remedy, tested=True)


def _guesses(request: Request, failing: Observation) -> Iterator[Guess]:
    """Yield each well-known cause that a failure looks like."""
    assert failing.run
    output = failing.run.stdout + failing.run.stderr
    signature = failing.outcome.signature
    python = request.python

    trial = _capped(request, failing.packages, "numpy", "2")
    if trial and (failing.outcome.kind == "crash" or _NUMPY_2.search(output)):
        cause = "numpy 2 is installed under a package that was built for numpy 1"
        yield Guess(cause, 'constraints = ["numpy<2"]', trial)

    trial = _capped(request, failing.packages, "protobuf", "3.21")
    if trial and _PROTOBUF_4.search(output):
        cause = "protobuf 4 refuses code that an older protoc generated"
        yield Guess(cause, 'constraints = ["protobuf<3.21"]', trial)

    if missing := missing_modules(signature):
        yield from _guesses_of_module(missing[-1], request, failing.packages)
    elif missing := missing_modules(output):  # it was only mentioned on the way, so it may not be the cause
        for guess in _guesses_of_module(missing[-1], request, failing.packages):
            yield guess._replace(otherwise="")

    if _OTHER_PYTHON.match(signature):
        cause = f"the packages were not written for Python {python.short_version}"
        yield Guess(cause, "set `python` to one of their time")

    if match := _OTHER_PLATFORM.search(output):
        cause = f"it needs something that {python.platform} lacks here (`{match[0]}`)"
        yield Guess(cause, "run on the platform of the report")


def _capped(request: Request, installed: Mapping[str, str], name: str, limit: str) -> Request | None:
    """Return the request with a package kept below a limit, or None if it is absent, below it already, or pinned."""
    if name not in installed or Version(installed[name]) < Version(limit):
        return None
    pinned = {requirement.name for requirement in map(parsed, request.requirements) if exact_version(requirement)}
    if name in pinned:
        return None
    return request.adding(constraints=[f"{name}<{limit}"])


def _guesses_of_module(module: str, request: Request, installed: Collection[str]) -> Iterator[Guess]:
    """Yield the likely reason why a module is missing, if there is one."""
    python = request.python
    top = module.partition(".")[0]
    package = package_of(top)
    if top in _GONE_FROM_PYTHON:
        yield Guess(f"Python {python.short_version} no longer has `{top}`", f'python = "{_GONE_FROM_PYTHON[top]}"')
    elif package in installed and "." in module:
        cause = f"{package} has no `{module}` on {python.platform} with Python {python.short_version}"
        yield Guess(cause, "run on the platform and Python of the report; compiled parts often differ")
    elif not is_plain(package):
        yield Guess(f"`{top}` is imported, but nothing has it", "put it beside the repro, or its package in `with`")
    elif package not in installed:
        requirement = package
        if top == "pkg_resources":
            requirement = "setuptools<81"
        trial = None
        if top in _WELL_KNOWN:
            trial = request.adding([requirement])
        cause = f"`{top}` is imported, but no package declares it"
        otherwise = f"put its package in `with`; {requirement} was tried, and did not supply it"
        yield Guess(cause, f"with = {json.dumps([requirement])}", trial, otherwise)
