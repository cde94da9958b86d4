"""The comment that goes beside a pin."""

import re

# As in `8.3.0 (2025-09-18) breaks tests/test_docs.py`, which needs no word on who wrote it.
_OF_A_RELEASE = r"\d\S* \(\d{4}-\d\d-\d\d\) breaks "
OWN_COMMENT = rf"  # (?:vbisect: |{_OF_A_RELEASE})[^\r\n]*"


def comment_for(reason: str) -> str:
    """Return the reason as a comment for the end of a line: in ASCII, on one line, and with no backslash at its end."""
    words = reason.encode("ascii", "replace").decode().split()
    text = " ".join(words).rstrip("\\")
    if re.match(_OF_A_RELEASE, text):
        return f"  # {text}"
    return f"  # vbisect: {text}"


def without_own_comment(line: str) -> str:
    """Return the end of a line without a comment that vbisect wrote."""
    return re.sub(OWN_COMMENT, "", line)
