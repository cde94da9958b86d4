"""Version specifiers are combined here without being reworded. A clause is one part of them, such as `>=1.2`."""

from collections.abc import Iterable

from packaging.specifiers import SpecifierSet

from vbisect.model.requirement import parsed

_ORDER = ("==", "~=", ">", "<", "!=")  # in which clauses are written


def implies(clauses: Iterable[str], other: str) -> bool:
    """Return whether every version that the clauses allow is allowed by the other specifier too."""
    allowed = SpecifierSet(",".join(clauses), prereleases=True).to_range()
    allowed_by_other = SpecifierSet(other, prereleases=True).to_range()
    return allowed.is_subset(allowed_by_other)


def narrowed(old: list[str], new: list[str]) -> list[str]:
    """Return both lists of clauses as one. Old clauses stay as written, unless the new ones make them redundant."""
    added = [clause for clause in new if not implies(old, clause)]
    if not added:
        return old
    kept = [clause for clause in old if not implies(added, clause)]
    return sorted(kept + added, key=_rank)


def clauses_of(requirement: str) -> list[str]:
    """Return the clauses of a requirement in the order in which they are written, such as `>=1` before `<2`."""
    alphabetical = sorted(str(clause) for clause in parsed(requirement).specifier)
    return sorted(alphabetical, key=_rank)


def caps_among(clauses: Iterable[str]) -> list[str]:
    """Return the clauses that keep later releases out, or exclude some. An exact pin is not among them."""
    return [clause for clause in clauses if clause.startswith(("<", "!=", "~=")) or clause.endswith("*")]


def without_caps(clauses: Iterable[str]) -> list[str]:
    """Return the clauses less their caps. Of `~=1.2` and `==1.2.*`, the floor stays."""
    kept = []
    for clause in clauses:
        if not caps_among([clause]):
            kept.append(clause)
        elif clause.startswith(("~=", "==")):
            kept.append(">=" + clause[2:].removesuffix(".*"))
    return kept


def combined(requirements: Iterable[str]) -> tuple[str, ...]:
    """Return the requirements merged into one for each package and marker."""
    merged: dict[tuple[str, str], list[str]] = {}
    for text in requirements:
        requirement = parsed(text)
        marker = ""
        if requirement.marker:
            marker = f"; {requirement.marker}"
        key = (requirement.name, marker)
        merged[key] = narrowed(merged.get(key, []), clauses_of(text))
    return tuple(name + ",".join(clauses) + marker for (name, marker), clauses in merged.items())


def _rank(clause: str) -> int:
    """Return the place of a clause's operator in the order in which clauses are written."""
    return next(rank for rank, operator in enumerate(_ORDER) if clause.strip().startswith(operator))
