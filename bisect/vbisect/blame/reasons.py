"""The comment that goes beside each pin of a `blame`."""

from collections.abc import Callable, Sequence

from packaging.version import Version

from vbisect.blame.narrowing import Cause
from vbisect.model.findings import Culprit
from vbisect.model.release import Release, day_of_release
from vbisect.model.repro import Repro
from vbisect.model.requirement import allows, parsed
from vbisect.pins.edits import reasons_for


def reasons_of_causes(
    pins: Sequence[str], causes: Sequence[Cause], repro: Repro, releases_of: Callable[[str], Sequence[Release]]
) -> dict[str, str]:
    """Return the comment for each pin: the first release that it keeps out, its day, and what that breaks."""
    reasons = reasons_for(pins, [cause.failure for cause in causes])
    culprits: list[Culprit] = []
    for cause in causes:
        culprits += cause.culprits
    for pin in pins:
        requirement = parsed(pin)
        kept_out: dict[str, list[Culprit]] = {}
        for culprit in culprits:
            if culprit.name == requirement.name and culprit.after and not allows(requirement, culprit.after):
                kept_out.setdefault(culprit.after, []).append(culprit)
        if not kept_out:
            continue
        version = min(kept_out, key=Version)
        release = version
        if day := day_of_release(releases_of(requirement.name), version):
            release += f" ({day})"
        reasons[pin] = f"{release} breaks {_what_broke(kept_out[version], repro)}"
    return reasons


def _what_broke(culprits: Sequence[Culprit], repro: Repro) -> str:
    """Return a few words for what a release breaks: the files of its tests, or else the script or the tests."""
    files: set[str] = set()
    for culprit in culprits:
        files.update(node.partition("::")[0] for node in culprit.tests)
    if len(files) > 1:
        return f"{min(files)} and {len(files) - 1} more"
    if files:
        return min(files)
    if repro.script and not repro.may_run_tests:
        return repro.script.path
    return "the tests"
