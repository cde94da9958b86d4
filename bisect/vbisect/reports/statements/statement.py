"""One labelled line of a report."""

from typing import NamedTuple


class Excerpt(NamedTuple):
    """Holds lines that belong to a statement. A page folds them, and a terminal shows a few."""

    heading: str
    text: str
    language: str  # "diff" or "text"
    is_telling: bool = True  # whether its first lines are worth their room in a terminal


class Statement(NamedTuple):
    """Holds one thing that a report says. With no label, it adds to the statement before it."""

    label: str
    text: str
    code: tuple[str, ...] = ()  # parts of the text that are requirements, commands or output
    excerpt: Excerpt | None = None


def at_most(count: int, statements: list[Statement]) -> list[Statement]:
    """Return the first `count` statements, and one that counts the rest. A rest of one is simply kept."""
    rest = len(statements) - count
    if rest < 2:
        return statements
    return [*statements[:count], Statement("", f"and {rest} more; --format json has all")]
