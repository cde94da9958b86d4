"""Which way round a report is, when an older release raises its error and a newer one that it names does not.

The mood of a sentence is easily misread, so it never decides alone. The release that the reporter has, by the title or
by a list of what is installed, is the one complained of.
"""

from typing import Literal

from vbisect.model.release import Release
from vbisect.triage.reading.symptom import Symptom
from vbisect.triage.suspect import Suspect

# "error": the error is the bug. "lost": the bug is that the error is gone.
# "unfixed": the error is the bug, but the newer release is said to have it too, so it cannot be called fixed.
Direction = Literal["error", "lost", "unfixed", "unclear"]


def direction_of(symptom: Symptom, suspect: Suspect, raising: Release, passing: Release, error: str) -> Direction:
    """Return what the report complains of. `error` is the class of what the older release raises."""
    has_passing = passing in suspect.installed and raising not in suspect.installed
    has_raising = raising in suspect.installed and passing not in suspect.installed
    is_passing_bad = passing in suspect.bad and passing not in suspect.good
    says_error_was_good = is_passing_bad and raising in suspect.good
    is_wished_for = f" {error} " in symptom.wishes and symptom.is_regression

    if has_passing and (symptom.wants_error or is_wished_for or (says_error_was_good and symptom.is_regression)):
        return "lost"
    if symptom.wants_error and says_error_was_good and not has_raising:
        return "lost"
    if symptom.wants_error and not has_raising:
        return "unclear"
    if is_passing_bad and raising in suspect.bad and raising not in suspect.good:
        return "unfixed"
    if has_passing or (is_passing_bad and not has_raising):
        return "unclear"
    return "error"
