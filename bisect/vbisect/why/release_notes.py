"""A release's own section of its changelog."""

import re
import textwrap
from collections.abc import Collection, Iterable

_CHANGELOG = re.compile(r"(?i)(change(s|log)|history|news|release[-_ ]?notes|releases|whats_?new)(\.(md|rst|txt))?")
# A line that starts a release's section, as in `## [1.2.0] - 2024-01-01`, `Version 1.2` or `lib 1.2 (2024-01-01)`.
_HEADING = re.compile(r"(?im)^[#= *\[]*(?:[a-z][\w-]*:? ){0,3}[\[`]?v?(\d+\.\d+[\w.+-]*)[^\n]{0,120}$")
_ENTRY_START = re.compile(r"(?m)^(?=[-*+] )|\n\n(?=\S)")
_RULE = re.compile(r"(?m)^[-=~^*#]{3,}\s*$\n?")
_LONGEST = 4000


def is_changelog(path: str, version: str) -> bool:
    """Return whether a file of a source release may have the notes on a version."""
    *folders, name = path.split("/")
    is_of_version = name.removeprefix("v").startswith(f"{version}.") or name.startswith(f"{version}-")
    return bool(_CHANGELOG.fullmatch(name)) or (is_of_version and any(map(_CHANGELOG.fullmatch, folders)))


def notes_on(version: str, changelogs: Iterable[str], names: Collection[str]) -> str:
    """Return the version's section in the first changelog that has one, cut to the entries with any of the names."""
    for changelog in changelogs:
        section = _section(changelog.replace("\r\n", "\n"), version)
        if not section:
            continue
        entries = [entry.strip() for entry in _ENTRY_START.split(section) if entry.strip()]
        for name in names:  # the most telling comes first
            naming = [entry for entry in entries if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", entry)]
            if naming:
                section = "\n".join(naming)
                break
        if len(section) > _LONGEST:
            section = section[:_LONGEST].rpartition("\n")[0] + "\n..."
        return section
    return ""


def _section(changelog: str, version: str) -> str:
    """Return the text between a version's heading and that of the next version, or "" if it has no heading."""
    headings = [match for match in _HEADING.finditer(changelog) if _is_heading(match, changelog)]
    for position, heading in enumerate(headings):
        if _plain(heading[1]) != _plain(version):
            continue
        later = [other for other in headings[position + 1 :] if _plain(other[1]) != _plain(version)]
        end = min([other.start() for other in later[:1]] or [len(changelog)])
        return textwrap.dedent(_RULE.sub("", changelog[heading.end() : end])).strip()
    return ""


def _is_heading(line: re.Match[str], changelog: str) -> bool:
    """Return whether a line with a version is a heading: by its mark, by a rule below it, or by starting with it."""
    is_underlined = bool(_RULE.match(changelog, line.end() + 1))
    return is_underlined or bool(re.match(r"#|\*\*|=|v?\d|(?i:version|release) ", line[0]))


def _plain(version: str) -> str:
    """Return a version without the zeros at its end."""
    return re.sub(r"(\.0)+$", "", version.rstrip("."))
