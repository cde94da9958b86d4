"""Takes secrets and the home folder out of the free text of findings."""

import functools

from vbisect.model.findings import Findings
from vbisect.model.texts import with_texts
from vbisect.redaction import anonymize

# Fields that hold names, versions, pins or words of vbisect's own. They come from no run, and a password such as
# `postgres` must not garble them. Any other field is free text, so a new one is masked unless it is listed here.
_STRUCTURAL = frozenset(
    [
        "advice", "after", "axes", "axis", "before", "build_constraints", "candidates", "change", "comes_with",
        "compare", "declared", "failing", "holes", "indifferent", "job", "links", "lowest", "name", "outcome",
        "outdated", "package", "packages", "partner", "platform", "python", "pythons", "recovers", "reference",
        "released", "requirements", "resolve", "seen_with", "tools", "untried", "verdict", "versions", "where",
        "yanked", "held_by", "newest", "suggested",
    ]
)  # fmt: skip


def masked_findings(findings: Findings) -> Findings:
    """Return the findings as they may be pasted in public."""
    masked: Findings = with_texts(findings, functools.cache(anonymize), _STRUCTURAL)
    return masked
