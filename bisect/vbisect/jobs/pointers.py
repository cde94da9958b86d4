"""Where to read on about a culprit, and the command that goes on to its commit."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from vbisect.lab import Lab
from vbisect.model.findings import Boundary, Culprit
from vbisect.model.repro import Repro
from vbisect.outcomes.observation import Observation
from vbisect.redaction import without_login

_CHANGELOG = re.compile(r"change|release|history|news|what", re.IGNORECASE)
_FORGE = re.compile(
    r"https?://(?:www\.)?(?:github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)/(?!sponsors/)[\w.-]+/[\w.-]+"
)
_SOURCE = re.compile(r"source|repo|code|git", re.IGNORECASE)


def project_links(lab: Lab, seen: Observation, culprits: Sequence[Culprit]) -> dict[str, dict[str, str]]:
    found = {}
    for name in [culprit.name for culprit in culprits if culprit.name in seen.packages]:
        assert seen.environment
        declared = lab.declared(seen.environment).get(name)
        links = {label: without_login(url) for label, url in declared.links.items()} if declared else {}
        by_label = sorted(links, key=lambda label: not _SOURCE.search(label))
        forges = (match[0] for label in by_label if (match := _FORGE.match(links[label])))
        chosen = {
            "changelog": next((url for label, url in links.items() if _CHANGELOG.search(label)), ""),
            "source": next(forges, None) or next((url for label, url in links.items() if _SOURCE.search(label)), ""),
        }
        if any(chosen.values()):
            found[name] = {label: url for label, url in chosen.items() if url}
    return found


def commit_commands(
    boundaries: Sequence[Boundary], links: Mapping[str, Mapping[str, str]], repro: Repro
) -> tuple[str, ...]:
    return ()
