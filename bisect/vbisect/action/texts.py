"""What the action writes on GitHub."""

import json
from collections.abc import Sequence

from packaging.version import InvalidVersion, Version

from vbisect.action.outcome import Outcome
from vbisect.model.findings import Culprit
from vbisect.reports.markdown import render_markdown
from vbisect.reports.markdown_syntax import fenced

DEPENDABOT = "dependabot[bot]"
RENOVATE = "renovate[bot]"
_MOST_NAMES_IN_TITLE = 3


def report_of(outcome: Outcome) -> str:
    """Return the report in Markdown, or what vbisect said in place of one."""
    if outcome.findings:
        return render_markdown(outcome.findings)
    return f"### vbisect has no answer\n\n{fenced(outcome.error, 'text')}\n"


def title_of(outcome: Outcome, command: str) -> str:
    """Return the title of the issue for an outcome that is not green."""
    findings = outcome.findings
    if outcome.state != "red" or findings is None:
        return f"vbisect {command} has no answer"
    if findings.caps:
        return "Some upper bounds can be loosened"
    releases = list(dict.fromkeys(f"{culprit.name} {culprit.after or 'removed'}" for culprit in findings.culprits))
    if not releases:
        return f"vbisect {command} has found a failure"
    named = ", ".join(releases[:_MOST_NAMES_IN_TITLE])
    if len(releases) > _MOST_NAMES_IN_TITLE:
        named += f" and {len(releases) - _MOST_NAMES_IN_TITLE} more"
    return f"The tests fail with {named}"


def ignore_rule(bot: str, culprits: Sequence[Culprit]) -> str:
    """Return the settings that keep a bot from offering the culprits again, or "" if there is nothing to ignore."""
    ranges: dict[str, tuple[str, str]] = {}  # the first bad release, and the first that works again
    for culprit in filter(_is_an_upgrade, culprits):
        assert culprit.after
        first_bad = culprit.after
        recovers = culprit.recovers
        if culprit.name in ranges:
            first_bad = min(first_bad, ranges[culprit.name][0], key=Version)
            recovers = ""
        ranges[culprit.name] = (first_bad, recovers)
    if not ranges:
        return ""
    if bot == RENOVATE:
        rules = [{"matchPackageNames": [name], "allowedVersions": _allowed(*bad)} for name, bad in ranges.items()]
        settings = fenced(json.dumps({"packageRules": rules}, indent=2), "json")
        return f"To let the other updates through, add this to Renovate's settings:\n\n{settings}"
    lines = ["ignore:"]
    for name, (first_bad, recovers) in ranges.items():
        versions = f">={first_bad}"
        if recovers:
            versions += f", <{recovers}"
        lines += [f"  - dependency-name: {json.dumps(name)}", f"    versions: [{json.dumps(versions)}]"]
    settings = fenced("\n".join(lines), "yaml")
    return f"To let the other updates through, add this to their entry in `.github/dependabot.yml`:\n\n{settings}"


def _allowed(first_bad: str, recovers: str) -> str:
    """Return the range that Renovate may offer. One range cannot leave out a stretch, so that takes a later floor."""
    if recovers:
        return f">={recovers}"
    return f"<{first_bad}"


def _is_an_upgrade(culprit: Culprit) -> bool:
    """Return whether a culprit is a later release of a package, and was seen to matter."""
    if culprit.attributed is False or culprit.name == "python":
        return False
    try:
        return Version(culprit.before or "") < Version(culprit.after or "")
    except InvalidVersion:
        return False
