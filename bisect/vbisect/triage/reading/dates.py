"""The day on which a report was written, where its text says."""

import contextlib
import re
from datetime import UTC, datetime

# "opened on 2024-03-01", "created: 2024-03-01T10:00:00Z"
_OPENED = re.compile(r"(?im)^.{0,60}\b(?:opened|created|reported|posted|date)\b[\w :*]{0,20}?(\d{4}-\d\d-\d\d)")
_HEAD = 600  # characters; a date further down may be data


def day_in(text: str) -> datetime | None:
    """Return the end of the day that a report's first lines give, or None."""
    if stated := _OPENED.search(text[:_HEAD].partition("```")[0]):
        with contextlib.suppress(ValueError):
            return datetime.fromisoformat(f"{stated[1]}T23:59:59").replace(tzinfo=UTC)
    return None
