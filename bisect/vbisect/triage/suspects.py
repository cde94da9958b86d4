"""What a bug report says of packages, checked against the index."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from vbisect.index.catalog import Catalog
from vbisect.model.release import Release
from vbisect.system.threads import parallel
from vbisect.triage.guessed_packages import nameless_claims, releases_of_guesses, with_doubtful_names, with_hinted_names
from vbisect.triage.named_releases import final_releases, release_for_checkout, release_meant, releases_named, series_of
from vbisect.triage.reading.bug_report import BugReport, Mention
from vbisect.triage.reading.sentences import Claim
from vbisect.triage.suspect import Suspect

MOST_COMPANIONS = 5  # a longer listing is somebody's whole environment
_MOST_LOOKUPS = 12
_VOTES_FOR_BAD = {"good": -2, "": 0, "bad": 2, "since": 3, "until": -2, "after": -2}  # by verdict


def suspects_in(catalog: Catalog, report: BugReport, notes: list[str]) -> list[Suspect]:
    """Return the report's packages that the index has, the likeliest first. Guesses and omissions go in `notes`."""
    names = _names_to_look_up(report, notes)
    sure = [name for name in names if report.packages[name].is_used or name == names[0]]
    parallel(catalog.releases, sure)  # an index that refuses one of these is in the way
    releases_by_name = dict(zip(names, releases_of_guesses(catalog, names)))
    notes += [f"ignored `{name}`: the index has no such package" for name in names if not releases_by_name[name]]
    report, more = with_doubtful_names(catalog, report, releases_by_name)
    releases_by_name |= more
    report, more = with_hinted_names(catalog, report, releases_by_name, notes)
    releases_by_name |= more
    suspects = []
    for name, claims in _claims_by_package(report, releases_by_name).items():
        mention = report.packages[name]
        suspect = _suspect_from(name, releases_by_name[name], claims, mention, report.day, notes)
        if suspect.reported or mention.is_used or mention.is_in_title or not mention.claims:
            suspects.append(suspect)
    return sorted(suspects, key=lambda suspect: (not suspect.is_discussed, -suspect.weight))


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
    for claim in nameless_claims(report, releases_by_name):
        if claim.is_listed:  # a row of some other thing
            continue
        owners = [name for name in discussed if releases_named(claim.version, releases_by_name[name])]
        if not owners:
            continue
        is_surely_a_version = claim.verdict or claim.version.count(".") > 1
        if is_surely_a_version or not claims[owners[0]]:
            claims[owners[0]].append(claim)
    return claims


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
        if release := release_meant(claim, suspect, day, notes):
            matched.append((claim, release))
            if claim.version.isdigit() and claim.verdict == "bad":  # the bug may be gone from the last of the series
                matched += [(claim, first) for first in series_of(claim.version, releases)[:1]]
    # What stands for a build from a checkout may well have the fix.
    published = [(claim, release) for claim, release in matched if not release_for_checkout(claim.version, releases)]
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
        bad = [later for later in final_releases(releases) if later.version > last_good[0].version][:1]
    return bad, good


def _before(release: Release, releases: Sequence[Release]) -> list[Release]:
    """Return a list of the final release before one, which is empty if there is none."""
    return [earlier for earlier in final_releases(releases) if earlier.version < release.version][-1:]


def _newest_first(releases: Iterable[Release]) -> list[Release]:
    """Return each of the releases once, the newest first."""
    by_label = {release.label: release for release in releases}
    return sorted(by_label.values(), key=lambda release: release.version, reverse=True)
