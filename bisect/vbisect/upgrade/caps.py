"""Whether a project's own upper bounds and exclusions are still needed. Both are called caps here."""

import itertools
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from vbisect.bisection.grid_search import explore
from vbisect.bisection.scanning import line
from vbisect.execution.probe import Probe
from vbisect.judges.observation import Observation
from vbisect.model.environment import Environment
from vbisect.model.findings import Cap, CapVerdict, Culprit
from vbisect.model.options import Effort
from vbisect.model.outcome import PASS
from vbisect.model.release import offered
from vbisect.model.request import Request
from vbisect.model.requirement import allows, parsed, pin, without
from vbisect.model.specifiers import caps_among, clauses_of, without_caps
from vbisect.upgrade.culprits import culprit_in
from vbisect.upgrade.requests import request_like

_MOST_EXCLUSIONS = 4


class Review(NamedTuple):
    """What was found of one requirement's caps."""

    cap: Cap
    culprit: Culprit | None  # the first release that is still to be kept out
    newest_passing: Observation | None  # of the newest release that was kept out and passes


class _Tried(NamedTuple):
    """How some releases do."""

    passes: dict[str, bool]  # by label, seen or inferred
    observations: dict[str, Observation]  # of those that were tried


def review_caps(
    probe: Probe, base: Environment, capped: Sequence[str], wanted: Sequence[str], effort: Effort
) -> Iterator[Review]:
    """Yield the review of each capped requirement. Each is tried beside the newest releases that earlier ones let in.

    `base` passes, and its own wheels have no bounds on those packages. `wanted` are the project's requirements.
    """
    other_ranges = without({parsed(text).name for text in capped}, wanted)
    ranges = {text: parsed(text).name + ",".join(clauses_of(text)) for text in capped}
    for text in capped:
        name = parsed(text).name
        probe.listener.phase(f"Trying the releases that {ranges[text]} keeps out")
        of_others = without([name], ranges.values())
        request = request_like(probe, base, [*other_ranges, *of_others, name])
        review = _review(probe, request, text, base.packages[name], effort)
        ranges[text] = review.cap.suggested or ranges[text]
        passing = review.newest_passing
        if passing and passing.environment and Version(passing.packages[name]) > Version(base.packages[name]):
            base = passing.environment
        yield review


def _review(probe: Probe, request: Request, text: str, installed: str, effort: Effort) -> Review:
    """Return the review of one requirement, whose package passes at the installed version."""
    name = parsed(text).name
    clauses = clauses_of(text)
    declared = name + ",".join(clauses)
    floors = SpecifierSet(",".join(without_caps(clauses)))
    ceilings = parsed(name + ",".join(clause for clause in caps_among(clauses) if not clause.startswith("!=")))
    labels = [release.label for release in offered(probe.installable(name, request.python))]
    hidden = [label for label in floors.filter(labels) if not allows(parsed(text), label)]
    if not hidden:
        return Review(Cap(name, declared, "unreached"), None, None)

    above = [label for label in hidden if not allows(ceilings, label)]
    stretches = [above]
    exclusions = {clause: _excluded_by(clause, hidden, above) for clause in clauses if clause.startswith("!=")}
    stretches += exclusions.values()
    tried = _Tried({}, {})
    for stretch in filter(None, stretches):
        of_stretch = _try_releases(probe, request, name, stretch, effort)
        tried = _Tried(tried.passes | of_stretch.passes, tried.observations | of_stretch.observations)

    # An exclusion goes only if all that it names here passes.
    kept = [clause for clause, named in exclusions.items() if not (named and all(map(tried.passes.get, named)))]
    upper = _clauses_keeping_out(above, tried.passes)
    if upper is None:
        new = [clause for clause in clauses if clause not in exclusions] + kept
    else:
        new = without_caps(clauses) + upper + kept
    suggested = name + ",".join(new)
    let_in = [label for label in hidden if allows(parsed(suggested), label)]
    ran = [label for label, observation in tried.observations.items() if observation.runs]
    failing = [label for label in hidden if label in ran and tried.observations[label].outcome.failed]
    verdict = _verdict(let_in, caps_among(new), failing)
    if not let_in:
        suggested = ""

    culprit = None
    if failing:
        earlier = labels[: labels.index(failing[0])]
        before = next(reversed(earlier), installed)
        culprit = culprit_in(probe, name, before, tried.observations[failing[0]])
    reason = ""
    if verdict == "untested":
        reason = next(iter(tried.observations.values())).reason
    passing = [tried.observations[label] for label in let_in if label in ran and tried.passes[label]]
    cap = Cap(name, declared, verdict, suggested, len(hidden), len(ran), reason)
    return Review(cap, culprit, next(reversed(passing), None))


def _excluded_by(clause: str, hidden: Sequence[str], above: Sequence[str]) -> list[str]:
    """Return the releases that an exclusion alone keeps out."""
    return [label for label in hidden if label not in above and not SpecifierSet(clause).contains(label)]


def _verdict(let_in: Sequence[str], caps_left: Sequence[str], failing: Sequence[str]) -> CapVerdict:
    """Return the verdict on caps, from the releases that can be let in and those that were seen to fail."""
    if let_in and caps_left:
        return "can be narrowed"
    if let_in:
        return "needless"
    if failing:
        return "needed"
    return "untested"


def _try_releases(probe: Probe, request: Request, name: str, labels: Sequence[str], effort: Effort) -> _Tried:
    """Search a stretch of releases, and return how they do."""
    space = line(name, labels, lambda label: request.adding([pin(name, label)]), request)
    search = deque(explore(probe, space, effort), maxlen=1).pop()
    passing = search.labelled_grid.grid.indexes(search.state.regions.get(PASS, 0), 0)
    observations = {labels[cell[0]]: observation for cell, observation in sorted(search.observations.items())}
    return _Tried({label: position in passing for position, label in enumerate(labels)}, observations)


def _clauses_keeping_out(above: Sequence[str], passes: Mapping[str, bool]) -> list[str] | None:
    """Return the clauses that keep out just the releases above a cap that do not pass, or None if the cap must stay."""
    passing = [position for position, label in enumerate(above) if passes[label]]
    if not passing:
        return None
    end = passing[-1] + 1
    exclusions = _exclusions(above[:end], passes)
    if len(exclusions) > _MOST_EXCLUSIONS:  # so it stops at the first that fails
        end = next(position for position, label in enumerate(above) if not passes[label])
        exclusions = []
    if end == 0:
        return None
    return [f"<{label}" for label in above[end : end + 1]] + exclusions


def _exclusions(labels: Sequence[str], passes: Mapping[str, bool]) -> list[str]:
    """Return clauses that exclude those of the releases that do not pass. A whole series gets one, as in `!=2.0.*`."""
    clauses = []
    for name, group in itertools.groupby(labels, key=lambda label: f"{Version(label).major}.{Version(label).minor}"):
        series = list(group)
        failing = [label for label in series if not passes[label]]
        is_whole = failing == series and Version(series[0]).micro == 0
        if is_whole and len(series) > 1:
            clauses.append(f"!={name}.*")
        else:
            clauses += [f"!={label}" for label in failing]
    return clauses
