"""The findings of `blame`."""

from collections.abc import Sequence

from msgspec.structs import replace

from vbisect.bisection.matrix_search import SearchResult
from vbisect.blame.narrowing import Cause
from vbisect.commands.assembly.common import ends_findings, with_warning
from vbisect.commands.assembly.invocation import without_folders
from vbisect.commands.assembly.search import search_findings
from vbisect.commands.results import BlameResult
from vbisect.model.findings import Boundary, Culprit, Findings

_UNPROVEN = "some changes are unproven: the two sides could not be mixed, so they merely differ"


def blame_findings(result: BlameResult) -> Findings:
    """Return the findings of `blame`. Their cells are the releases of a sole cause, or else the two sides."""
    analysis = result.analysis
    culprits = _culprits_by_release(analysis.causes)
    is_proven = all(cause.proven for cause in analysis.causes)

    findings = ends_findings(result.ends, result.repro, result.notes)
    if not is_proven:
        findings = with_warning(findings, _UNPROVEN)
    if analysis.remains:
        findings = with_warning(findings, f"with the culprits pinned it still fails: {analysis.remains}")
    if searched := sole_release_search(result):
        findings = _with_release_grid(findings, searched)
    elif culprits:
        findings = replace(findings, boundaries=(_boundary_between_sides(result, culprits, is_proven),))
    findings = _with_advice(findings, result)
    findings = _with_links(findings, analysis.causes)
    return replace(
        findings,
        job="blame",
        culprits=culprits,
        already_failing=tuple(sorted(analysis.set_aside)),
        sides={label: without_folders(name) for label, name in result.names.items()},
        file=next(iter(result.files), None),
        other_files=result.files[1:],
        using=result.using,
        inconclusive=result.ends.inconclusive or result.inconclusive,
    )


def sole_release_search(result: BlameResult) -> SearchResult | None:
    """Return the search of a cause's releases, if there is just one cause and they were searched."""
    causes = result.analysis.causes
    if len(causes) != 1:
        return None
    return causes[0].releases


def _with_release_grid(of_sides: Findings, searched: SearchResult) -> Findings:
    """Return the findings of the search of releases, with the notes, warnings and comparison of the two sides."""
    findings = search_findings(searched)
    if not findings.compare:
        findings = replace(
            findings, compare=of_sides.compare, reference=of_sides.reference, tolerance=of_sides.tolerance
        )
    return replace(findings, resolve="", notes=of_sides.notes, warnings=of_sides.warnings + findings.warnings)


def _boundary_between_sides(result: BlameResult, culprits: tuple[Culprit, ...], is_proven: bool) -> Boundary:
    """Return one boundary, from the good side to the bad one, that has all the culprits."""
    diff = ""
    if measurement := result.ends.bad.measurement:
        diff = measurement.diff
    return Boundary("side", "breaks", {"side": "good"}, {"side": "bad"}, culprits, is_proven, diff=diff)


def _with_advice(findings: Findings, result: BlameResult) -> Findings:
    """Return the findings with the pins: as advice, or as build constraints if they are on the tools of a build."""
    analysis = result.analysis
    if result.is_build:
        return replace(findings, build_constraints=next(iter(analysis.advice), ()))
    is_tested = any(trial.outcome == "pass" for trial in analysis.trials)
    return replace(findings, advice=analysis.advice, advice_tested=is_tested, trials=analysis.trials)


def _with_links(findings: Findings, causes: Sequence[Cause]) -> Findings:
    """Return the findings with the links of every search of releases, and the next steps of the first."""
    searches = [cause.releases for cause in causes if cause.releases]
    if not searches:
        return findings
    links: dict[str, dict[str, str]] = {}
    for searched in searches:
        links.update(searched.links)
    return replace(findings, links=links, next_steps=searches[0].next_steps)


def _culprits_by_release(causes: Sequence[Cause]) -> tuple[Culprit, ...]:
    """Return one culprit for each release, with all its tests. If there are several causes, each says what it broke."""
    by_release: dict[tuple[str, str | None], Culprit] = {}
    for cause in causes:
        for culprit in cause.culprits:
            signature = culprit.signature
            if not signature and len(causes) > 1:
                signature = cause.failure.message
            release = (culprit.name, culprit.after)
            first = by_release.get(release, replace(culprit, signature=signature))
            by_release[release] = replace(first, tests=tuple(sorted({*first.tests, *culprit.tests})))
    names = list(dict.fromkeys(name for name, _ in by_release))
    return tuple(sorted(by_release.values(), key=lambda culprit: (names.index(culprit.name), culprit.released)))
