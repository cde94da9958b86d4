"""For each culprit in a result, two observations that differ in it."""

from collections.abc import Iterator

from vbisect.bisection.matrix_search import SearchResult
from vbisect.commands.results import BlameResult, PinResult, Result, TriageResult, UpgradeResult
from vbisect.model.findings import Culprit
from vbisect.why.mixes import Contrast


def contrasts_in(result: Result) -> Iterator[tuple[Culprit, Contrast]]:
    """Yield each release that was seen to turn a pass into a failure or back, with the runs that showed it."""
    match result:
        case SearchResult():
            yield from _of_search(result)
        case PinResult():
            yield from _of_search(result.searched)
        case TriageResult() if result.pinned:
            yield from _of_search(result.pinned.searched)
        case BlameResult():
            for cause in result.analysis.causes:
                if cause.releases:
                    yield from _of_search(cause.releases)
        case UpgradeResult():
            for culprit, probe, good, bad in result.stops:
                yield culprit, Contrast(probe, good, bad)


def _of_search(searched: SearchResult) -> Iterator[tuple[Culprit, Contrast]]:
    """Yield the culprits of each boundary that has a side which passes."""
    if searched.probe is None:
        return
    search = searched.search
    probe = searched.probe.with_passes(search.state.passes_needed)
    for edge, boundary in zip(search.state.edges, searched.boundaries):
        good, bad = sorted(search.sides(edge), key=lambda side: side.outcome.failed)
        if boundary.attributed and good.outcome.passed:
            for culprit in boundary.culprits:
                yield culprit, Contrast(probe, good, bad)
