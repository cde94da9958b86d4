"""The release that a version in a report stands for."""

import difflib
from collections.abc import Iterable, Sequence
from datetime import datetime

from packaging.version import InvalidVersion, Version

from vbisect.model.release import Release
from vbisect.planning.axes import matching
from vbisect.triage.reading.sentences import Claim
from vbisect.triage.suspect import BRANCH_TO_RELEASE, Suspect


def release_meant(claim: Claim, suspect: Suspect, day: datetime | None, notes: list[str]) -> Release | None:
    """Return the release that a claim's version stands for, or None. A guess or a miss goes in `notes`."""
    version = claim.version
    releases = suspect.releases
    named = releases_named(version, releases)
    if version.isdigit() and claim.verdict != "since":
        named = series_of(version, releases) or named
    meant: Release | None
    if named:
        meant = _latest_on(day, named)
    else:
        meant = release_for_checkout(version, releases) or _release_for_typo(version, releases)
    if meant and day and meant.day and meant.day > day + BRANCH_TO_RELEASE:
        notes.append(f"ignored `{suspect.name} {version}`: it came out long after the report")
        return None
    if meant is None:
        if (claim.name and not claim.is_listed) or not suspect.is_discussed:
            notes.append(f"ignored `{suspect.name} {version}`: the index has no such release")
    elif not version.isdigit() and meant.label not in (version, f"{version}.0", f"{version}.0.0"):
        notes.append(f"guessed that `{suspect.name} {version}` means {meant.label}")
    return meant


def releases_named(version: str, releases: Sequence[Release]) -> list[Release]:
    """Return the release of that version, or else those of that series. A local part such as `+cpu` may be dropped."""
    labels = [release.label for release in releases]
    try:
        indices = matching([version], labels) or matching([version.partition("+")[0]], labels)
    except (InvalidVersion, ValueError):
        return []
    return [releases[index] for index in indices]


def series_of(major: str, releases: Sequence[Release]) -> list[Release]:
    """Return the final releases with that major version."""
    return [release for release in final_releases(releases) if release.label.startswith(f"{major}.")]


def final_releases(releases: Iterable[Release]) -> list[Release]:
    """Return the releases that are no pre-releases."""
    return [release for release in releases if not release.version.is_prerelease]


def out_by(day: datetime | None, releases: Sequence[Release]) -> list[Release]:
    """Return the releases that were out on a day; all of them if there is none."""
    return [release for release in releases if not (day and release.day and release.day > day)]


def _latest_on(day: datetime | None, releases: Sequence[Release]) -> Release:
    """Return the last of the releases that was out on a day, or the first if none was. With no day, it is the last."""
    return (out_by(day, releases) or releases[:1])[-1]


def release_for_checkout(text: str, releases: Sequence[Release]) -> Release | None:
    """Return the release that is most like a build from a checkout: the next, or else the newest.

    It is None if the version is not that of such a build.
    """
    if releases_named(text, releases):
        return None
    try:
        version = Version(text)
    except InvalidVersion:
        return None
    final = final_releases(releases)
    if not final or not (version.is_devrelease or version.local):
        return None
    for release in final:
        if release.version > version:
            return release
    return final[-1]


def _release_for_typo(text: str, releases: Sequence[Release]) -> Release | None:
    """Return the release whose version has the same characters in nearly the same order, or None.

    A slip of the fingers keeps the characters; anything looser, or of digits alone, would be a different release.
    """
    characters = text.replace(".", "")
    if characters.isdigit():
        return None
    anagrams = {
        release.label: release for release in releases if sorted(release.label.replace(".", "")) == sorted(characters)
    }
    closest = difflib.get_close_matches(text, anagrams, n=1, cutoff=0.75)
    if not closest:
        return None
    return anagrams[closest[0]]
