"""The packages that a report only hints at, as far as the index bears them out."""

import dataclasses
from collections.abc import Mapping, Sequence
from datetime import datetime

from vbisect.errors import Forbidden
from vbisect.index.catalog import Catalog
from vbisect.model.release import Release
from vbisect.model.requirement import parsed
from vbisect.system.threads import parallel
from vbisect.triage.named_releases import out_by, releases_named
from vbisect.triage.reading.bug_report import BugReport, Mention
from vbisect.triage.reading.sentences import Claim

_MOST_DOUBTFUL = 4
_MOST_HINTED = 2
_MANY_RELEASES = 10


def with_doubtful_names(
    catalog: Catalog, report: BugReport, releases_by_name: Mapping[str, list[Release]]
) -> tuple[BugReport, dict[str, list[Release]]]:
    """Return the report with the packages that only the index can vouch for, and their releases.

    An everyday word, a link or an undefined name stands for one, if it has a release that the report gives and that
    no surer package has.
    """
    sure = [releases for name, releases in releases_by_name.items() if report.packages[name].discussed and releases]
    nameless = nameless_claims(report, releases_by_name)
    unowned = [claim for claim in nameless if not any(releases_named(claim.version, each) for each in sure)]
    words = [claim.word for claim in unowned if claim.word]
    if unowned:
        words += report.undefined
    if unowned or not sure:
        words += report.linked
    names = [name for name in dict.fromkeys(words) if name not in releases_by_name][:_MOST_DOUBTFUL]
    packages = dict(report.packages)
    bare = list(report.bare)
    found = {}
    for name, releases in zip(names, releases_of_guesses(catalog, names)):
        fitting = [claim for claim in unowned if releases_named(claim.version, releases)]
        own = [claim for claim in fitting if claim.word == name]
        if own or (name in report.linked and releases and (fitting or not sure)):
            packages[name] = Mention([claim._replace(name=name) for claim in own], discussed=True, weight=len(own))
            bare = [claim for claim in bare if claim not in own]
            found[name] = releases
        elif name in report.undefined and fitting and not found:
            packages[name] = Mention(discussed=True, is_used=True, weight=len(fitting))
            found[name] = releases
    return dataclasses.replace(report, packages=packages, bare=bare), found


def with_hinted_names(
    catalog: Catalog, report: BugReport, releases_by_name: Mapping[str, list[Release]], notes: list[str]
) -> tuple[BugReport, dict[str, list[Release]]]:
    """Return the report with the packages that it only hints at, and their releases; none if it has a surer one.

    Nearly every word is some package's name. One counts if it has many releases, best if the report gives one.
    """
    for name, releases in releases_by_name.items():
        mention = report.packages[name]
        has_version = any(releases_named(claim.version, releases) for claim in [*mention.claims, *report.bare])
        if mention.discussed and (has_version or (mention.is_used and releases)):
            return report, {}
    nameless = nameless_claims(report, releases_by_name)
    names = report.hints.likely
    if len({claim.version for claim in nameless}) > 1:  # then any word may be told from the others by its releases
        names = [*names, *report.hints.in_title, *report.hints.in_prose]
    elif nameless:
        names = [*names, *report.hints.in_title]
    names = [name for name in dict.fromkeys(names) if name not in releases_by_name]
    merits = {}
    for name, releases in zip(names, releases_of_guesses(catalog, names)):
        earlier = out_by(report.day, releases)
        fitting = {claim.version for claim in nameless if releases_named(claim.version, earlier)}
        is_meant = report.hints.bear_out(name, len(fitting))
        if is_established(earlier) and is_meant:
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


def dependents_of(catalog: Catalog, package: str, words: Sequence[str], day: datetime | None) -> list[str]:
    """Return those of the words that name a package which required this one on that day."""
    dependents = []
    for name, releases in zip(words, releases_of_guesses(catalog, words)):
        wheels = [file for release in out_by(day, releases)[-1:] for file in release.files if file.is_wheel]
        if wheels and any(parsed(text).name == package for text in catalog.declared(wheels[0]).requires):
            dependents.append(name)
    return dependents


def releases_of_guesses(catalog: Catalog, names: Sequence[str]) -> list[list[Release]]:
    """Return the releases under each name. Some indexes refuse a name that they lack, and a guess has none there."""

    def releases(name: str) -> list[Release]:
        """Return the releases under one name."""
        try:
            return catalog.releases(name)
        except Forbidden:
            return []

    return parallel(releases, names)


def is_established(releases: Sequence[Release]) -> bool:
    """Return whether a package has had so many releases that a report may mean it without giving one."""
    return len(releases) >= _MANY_RELEASES


def nameless_claims(report: BugReport, releases_by_name: Mapping[str, list[Release]]) -> list[Claim]:
    """Return the claims that name no package.

    A word before a version was no name, unless its package has that release or the report uses it.
    """
    nameless = list(report.bare)
    for name, releases in releases_by_name.items():
        mention = report.packages[name]
        if (mention.is_used and releases) or any(releases_named(claim.version, releases) for claim in mention.claims):
            continue
        nameless += [claim._replace(name="") for claim in mention.claims if not claim.is_listed]
    return nameless
