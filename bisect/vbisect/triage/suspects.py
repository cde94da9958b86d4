"""What a bug report says of packages, checked against the index."""

import dataclasses
import difflib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from packaging.version import InvalidVersion, Version

from vbisect.index.catalog import Catalog
from vbisect.model.release import Release
from vbisect.planning.axes import matching
from vbisect.system.threads import parallel
from vbisect.triage.reading.bug_report import BugReport, Mention
from vbisect.triage.reading.sentences import Claim
from vbisect.triage.suspect import BRANCH_TO_RELEASE, Suspect

MOST_COMPANIONS = 5  # a longer listing is somebody's whole environment
_MOST_LOOKUPS = 12
_MOST_DOUBTFUL = 4
_MOST_HINTED = 2
_MANY_RELEASES = 10
_VOTES_FOR_BAD = {"good": -2, "": 0, "bad": 2, "since": 3, "until": -2, "after": -2}  # by verdict


def suspects_in(catalog: Catalog, report: BugReport, notes: list[str]) -> list[Suspect]:
    """Return the report's packages that the index has, the likeliest first. Guesses and omissions go in `notes`."""
    names = _names_to_look_up(report, notes)
    releases_by_name = dict(zip(names, parallel(catalog.releases, names)))
    notes += [f"ignored `{name}`: the index has no such package" for name in names if not releases_by_name[name]]
    report, more = _with_doubtful_names(catalog, report, releases_by_name)
    releases_by_name |= more
    report, more = _with_hinted_names(catalog, report, releases_by_name, notes)
    releases_by_name |= more
    suspects = []
    for name, claims in _claims_by_package(report, releases_by_name).items():
        mention = report.packages[name]
        suspect = _suspect_from(name, releases_by_name[name], claims, mention, report.day, notes)
        if suspect.reported or mention.is_used or mention.is_in_title or not mention.claims:
            suspects.append(suspect)
    return sorted(suspects, key=lambda suspect: (not suspect.is_discussed, -suspect.weight))


def _with_doubtful_names(
    catalog: Catalog, report: BugReport, releases_by_name: Mapping[str, list[Release]]
) -> tuple[BugReport, dict[str, list[Release]]]:
    """Return the report with the packages that only the index can vouch for, and their releases.

    An everyday word, a link or an undefined name stands for one, if it has a release that the report gives and that
    no surer package has.
    """
    sure = [releases for name, releases in releases_by_name.items() if report.packages[name].discussed and releases]
    nameless = _nameless_claims(report, releases_by_name)
    unowned = [claim for claim in nameless if not any(_releases_named(claim.version, each) for each in sure)]
    words = [claim.word for claim in unowned if claim.word]
    if unowned:
        words += report.undefined
    if unowned or not sure:
        words += report.linked
    names = [name for name in dict.fromkeys(words) if name not in releases_by_name][:_MOST_DOUBTFUL]
    packages = dict(report.packages)
    bare = list(report.bare)
    found = {}
    for name, releases in zip(names, parallel(catalog.releases, names)):
        fitting = [claim for claim in unowned if _releases_named(claim.version, releases)]
        own = [claim for claim in fitting if claim.word == name]
        if own or (name in report.linked and releases and (fitting or not sure)):
            packages[name] = Mention([claim._replace(name=name) for claim in own], discussed=True, weight=len(own))
            bare = [claim for claim in bare if claim not in own]
            found[name] = releases
        elif name in report.undefined and fitting and not found:
            packages[name] = Mention(discussed=True, is_used=True, weight=len(fitting))
            found[name] = releases
    return dataclasses.replace(report, packages=packages, bare=bare), found


def _with_hinted_names(
    catalog: Catalog, report: BugReport, releases_by_name: Mapping[str, list[Release]], notes: list[str]
) -> tuple[BugReport, dict[str, list[Release]]]:
    """Return the report with the packages that it only hints at, and their releases; none if it has a surer one.

    Nearly every word is some package's name. One counts if it has many releases, best if the report gives one.
    """
    for name, releases in releases_by_name.items():
        mention = report.packages[name]
        has_version = any(_releases_named(claim.version, releases) for claim in [*mention.claims, *report.bare])
        if mention.discussed and (has_version or (mention.is_used and len(releases) >= _MANY_RELEASES)):
            return report, {}
    nameless = _nameless_claims(report, releases_by_name)
    names = report.hints.likely
    if len({claim.version for claim in nameless}) > 1:  # then any word may be told from the others by its releases
        names = [*names, *report.hints.in_title, *report.hints.in_prose]
    elif nameless:
        names = [*names, *report.hints.in_title]
    names = [name for name in dict.fromkeys(names) if name not in releases_by_name]
    merits = {}
    for name, releases in zip(names, parallel(catalog.releases, names)):
        earlier = [release for release in releases if not (report.day and release.day and release.day > report.day)]
        fitting = {claim.version for claim in nameless if _releases_named(claim.version, earlier)}
        is_meant = report.hints.bear_out(name, len(fitting))
        if len(earlier) >= _MANY_RELEASES and is_meant:
            merits[name] = (len(fitting), -names.index(name))
    likeliest = sorted(merits, key=merits.__getitem__, reverse=True)[:_MOST_HINTED]
    if likeliest:
        notes.append(f"guessed that it is about {' or '.join(likeliest)}")
    # A guess must not outweigh a package that the code uses.
    mentions = {
        name: Mention(discussed=True, weight=1 - rank, is_runner_up=rank > 0) for rank, name in enumerate(likeliest)
    }
    found = {name: catalog.releases(name) for name in likeliest}
    return dataclasses.replace(report, packages=report.packages | mentions), found


def _names_to_look_up(report: BugReport, notes: list[str]) -> list[str]:
    """Return the few names that the index is asked about, the likeliest first."""
    mentions = report.packages
    singled_out = [name for name, mention in mentions.items() if _is_singled_out(mention)]
    only_listed = [name for name in mentions if name not in singled_out and mentions[name].claims]
    if len(only_listed) > MOST_COMPANIONS:
        notes.append(f"ignored {len(only_listed)} listed packages that the text does not mention")
        only_listed = []
    singled_out.sort(key=lambda name: mentions[name].weight + 2 * min(2, len(mentions[name].versions)), reverse=True)
    names = singled_out + only_listed
    if skipped := names[_MOST_LOOKUPS:]:
        notes.append(f"ignored {', '.join(skipped[:20])}: there are likelier suspects")
    return names[:_MOST_LOOKUPS]


def _is_singled_out(mention: Mention) -> bool:
    """Return whether a package is more to the report than a row in a list."""
    return mention.discussed or len(mention.versions) > 1


def _claims_by_package(report: BugReport, releases_by_name: Mapping[str, list[Release]]) -> dict[str, list[Claim]]:
    """Return the claims on each package of the index. A version with no name goes to the first with that release."""
    claims = {name: list(report.packages[name].claims) for name, releases in releases_by_name.items() if releases}
    discussed = [name for name in claims if report.packages[name].discussed]
    for claim in _nameless_claims(report, releases_by_name):
        if claim.is_listed:  # a row of some other thing
            continue
        owners = [name for name in discussed if _releases_named(claim.version, releases_by_name[name])]
        if not owners:
            continue
        is_surely_a_version = claim.verdict or claim.version.count(".") > 1
        if is_surely_a_version or not claims[owners[0]]:
            claims[owners[0]].append(claim)
    return claims


def _nameless_claims(report: BugReport, releases_by_name: Mapping[str, list[Release]]) -> list[Claim]:
    """Return the claims that name no package.

    A word before a version was no name, unless its package has that release or the report uses it.
    """
    nameless = list(report.bare)
    for name, releases in releases_by_name.items():
        mention = report.packages[name]
        if (mention.is_used and releases) or any(_releases_named(claim.version, releases) for claim in mention.claims):
            continue
        nameless += [claim._replace(name="") for claim in mention.claims if not claim.is_listed]
    return nameless


def _suspect_from(
    name: str,
    releases: list[Release],
    claims: Sequence[Claim],
    mention: Mention,
    day: datetime | None,
    notes: list[str],
) -> Suspect:
    """Return a package as a suspect: with the releases that the claims call bad and good, and its weight."""
    suspect = Suspect(name, releases, mention.weight, _is_singled_out(mention), is_runner_up=mention.is_runner_up)
    matched = []
    for claim in claims:
        if release := _release_meant(claim, suspect, day, notes):
            matched.append((claim, release))
            if claim.version.isdigit() and claim.verdict == "bad":  # the bug may be gone from the last of the series
                matched += [(claim, first) for first in _series(claim.version, releases)[:1]]
    # What stands for a build from a checkout may well have the fix.
    published = [(claim, release) for claim, release in matched if not _release_for_checkout(claim.version, releases)]
    is_of_checkout = bool(matched) and not published
    if published:
        matched = published

    suspect.bad, suspect.good = _bad_and_good(matched, releases)
    if is_of_checkout and suspect.bad:  # the next release may have the fix already
        suspect.bad += _before(suspect.bad[0], releases)
    suspect.installed = _newest_first(release for claim, release in matched if claim.is_installed or claim.is_listed)
    suspect.is_blamed = any(claim.verdict in ("bad", "since", "until", "after") for claim, _ in matched)
    if matched:
        suspect.weight += 1
    if any(not claim.is_listed for claim, _ in matched):
        suspect.weight += 1
    if suspect.is_blamed:
        suspect.weight += 2
    if suspect.good:
        suspect.weight += 3
    return suspect


def _bad_and_good(
    matched: Sequence[tuple[Claim, Release]], releases: Sequence[Release]
) -> tuple[list[Release], list[Release]]:
    """Return the releases that may be bad, the likeliest first; and those that may be good, the newest first."""
    votes = Counter[str]()
    for claim, release in matched:
        votes[release.label] += _VOTES_FOR_BAD[claim.verdict]
    mentioned = _newest_first(release for _, release in matched)
    called_bad = [release for release in mentioned if votes[release.label] > 0]
    undecided = [release for release in mentioned if votes[release.label] == 0]
    bad = called_bad + undecided

    verdicts = {(release.label, claim.verdict) for claim, release in matched}
    good = []
    for release in mentioned:
        # Of several that it says nothing of, the older ones are there for contrast.
        is_contrast = votes[release.label] == 0 and release.version < bad[0].version
        # One that it calls both good and bad is worth a run.
        is_contested = (release.label, "good") in verdicts and bool(bad) and release.version < bad[0].version
        if votes[release.label] < 0 or is_contrast or is_contested:
            good.append(release)
    first_bad = [release for claim, release in matched if claim.verdict == "since"]
    if first_bad:
        good = _newest_first([*good, *_before(first_bad[0], releases)])
    first_good = [release for claim, release in matched if claim.verdict == "until"]
    if first_good and not bad:
        bad = _before(first_good[0], releases)
    last_good = [release for claim, release in matched if claim.verdict == "after"]
    if last_good and not bad:
        bad = [later for later in _final(releases) if later.version > last_good[0].version][:1]
    return bad, good


def _before(release: Release, releases: Sequence[Release]) -> list[Release]:
    """Return a list of the final release before one, which is empty if there is none."""
    return [earlier for earlier in _final(releases) if earlier.version < release.version][-1:]


def _newest_first(releases: Iterable[Release]) -> list[Release]:
    """Return each of the releases once, the newest first."""
    by_label = {release.label: release for release in releases}
    return sorted(by_label.values(), key=lambda release: release.version, reverse=True)


def _final(releases: Iterable[Release]) -> list[Release]:
    """Return the releases that are no pre-releases."""
    return [release for release in releases if not release.version.is_prerelease]


def _release_meant(claim: Claim, suspect: Suspect, day: datetime | None, notes: list[str]) -> Release | None:
    """Return the release that a claim's version stands for, or None. A guess or a miss goes in `notes`."""
    version = claim.version
    releases = suspect.releases
    named = _releases_named(version, releases)
    if version.isdigit() and claim.verdict != "since":
        named = _series(version, releases) or named
    meant: Release | None
    if named:
        meant = _latest_on(day, named)
    else:
        meant = _release_for_checkout(version, releases) or _release_for_typo(version, releases)
    if meant and day and meant.day and meant.day > day + BRANCH_TO_RELEASE:
        notes.append(f"ignored `{suspect.name} {version}`: it came out long after the report")
        return None
    if meant is None:
        if (claim.name and not claim.is_listed) or not suspect.is_discussed:
            notes.append(f"ignored `{suspect.name} {version}`: the index has no such release")
    elif not version.isdigit() and meant.label not in (version, f"{version}.0", f"{version}.0.0"):
        notes.append(f"guessed that `{suspect.name} {version}` means {meant.label}")
    return meant


def _series(major: str, releases: Sequence[Release]) -> list[Release]:
    """Return the final releases with that major version."""
    return [release for release in _final(releases) if release.label.startswith(f"{major}.")]


def _latest_on(day: datetime | None, releases: Sequence[Release]) -> Release:
    """Return the last of the releases that was out on a day, or the first if none was. With no day, it is the last."""
    out = [release for release in releases if not (day and release.day and release.day > day)]
    return (out or releases[:1])[-1]


def _releases_named(version: str, releases: Sequence[Release]) -> list[Release]:
    """Return the release of that version, or else those of that series. A local part such as `+cpu` may be dropped."""
    labels = [release.label for release in releases]
    try:
        indices = matching([version], labels) or matching([version.partition("+")[0]], labels)
    except (InvalidVersion, ValueError):
        return []
    return [releases[index] for index in indices]


def _release_for_checkout(text: str, releases: Sequence[Release]) -> Release | None:
    """Return the release that is most like a build from a checkout: the next, or else the newest.

    It is None if the version is not that of such a build.
    """
    if _releases_named(text, releases):
        return None
    try:
        version = Version(text)
    except InvalidVersion:
        return None
    final = _final(releases)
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
