"""Drafts for a report whose own code shows nothing, written from what a package's releases are seen to have."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence

from vbisect.triage.api_checks import checks_between, for_package, words_to_survey
from vbisect.triage.cell_finder import CellFinder
from vbisect.triage.draft_cell import DraftCell
from vbisect.triage.draft_runner import DraftRunner
from vbisect.triage.input_drafts import drafts_of_inputs, entry_points_of
from vbisect.triage.reading.bug_report import BugReport
from vbisect.triage.reading.symptom import Draft
from vbisect.triage.survey import survey_of, surveying

_MOST_CHECKS = 4
_MOST_CELLS = 2
_MOST_NEAR_RELEASES = 3


def can_write_drafts(report: BugReport) -> bool:
    """Return whether a report has anything from which a draft may be written."""
    return bool(words_to_survey(report.api) or report.inputs)


def written_drafts(
    report: BugReport, runner: DraftRunner, cells: Mapping[str, Sequence[DraftCell]], finder: CellFinder
) -> Iterator[Draft]:
    """Yield checks of each suspect's interface, and then calls that give the main suspect the report's input.

    `cells` are the reported ones of each suspect, and `runner` lends its limits to the surveys.
    """
    if words_to_survey(report.api):
        for package, reported in cells.items():
            not_good = [cell for cell in reported if not finder.is_called_good(cell)]
            for cell in not_good[:_MOST_CELLS]:
                yield from _api_checks(report, package, runner, cell, finder)
    if report.inputs:
        package, reported = next(iter(cells.items()))
        survey = survey_of(package, entry_points_of(package, report.api.words), runner, reported[0])
        yield from drafts_of_inputs(package, report.inputs, survey, report.api.words)


def _api_checks(
    report: BugReport, package: str, runner: DraftRunner, cell: DraftCell, finder: CellFinder
) -> list[Draft]:
    """Return checks of what the report speaks of, and what the nearest release that differs in it offers."""
    words = words_to_survey(report.api)
    surveyor = surveying(package, words, runner)
    surveyor.probe.listener.phase(f"Looking in {cell} for what the report names")
    if not surveyor.observe(cell).outcome.passed:
        return []
    reported = survey_of(package, words, runner, cell)
    only_this = dataclasses.replace(finder, suspects={package: finder.suspects[package]})
    contrasts = only_this.contrasts(surveyor, cell)
    if report.api.tells_of_removal:  # what is gone was there not long before; a later release may have added the like
        contrasts = [contrast for contrast in contrasts if contrast.is_reported or not contrast.is_good_newer]
        contrasts = contrasts[:_MOST_NEAR_RELEASES]
    else:  # the next releases may have added it, and the newest dropped it again
        contrasts += only_this.later(surveyor, cell)[:_MOST_NEAR_RELEASES]
    for contrast in contrasts:
        other = survey_of(package, words, runner, contrast.good)
        checks = checks_between(report.api, report.symptom, reported, other)
        if found := for_package(itertools.islice(checks, _MOST_CHECKS), package):
            return found
    return []
