"""One change to the entries of a package, whatever the kind of file."""

from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from vbisect.model.specifiers import caps_among, clauses_of, narrowed, without_caps


class Edit(NamedTuple):
    """A pin to work into a file, with the comment that goes beside it."""

    pin: str
    comment: str
    old_caps: tuple[str, ...] = ()  # if there are any, the pin takes their place, in just the entries that have them

    def applied_to(self, clauses: list[str]) -> list[str]:
        """Return the clauses of an entry after the edit."""
        if not self.old_caps:
            return narrowed(clauses, clauses_of(self.pin))
        if SpecifierSet(",".join(caps_among(clauses))) != SpecifierSet(",".join(self.old_caps)):
            return clauses
        return narrowed(without_caps(clauses), caps_among(clauses_of(self.pin)))
