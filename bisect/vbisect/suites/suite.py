"""A suite is one way to run a project's tests, as one of its files describes it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Suite:
    """What a file says about the tests. Any part may be missing."""

    origin: str  # the place, in words for the user, such as "tox.ini" or "the group `test`"
    command: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()  # as the lines of a requirements file
    groups: frozenset[str] = frozenset()
    extras: frozenset[str] = frozenset()
    variables: dict[str, str] = field(default_factory=dict)
    pin_file: str = ""  # the file in which a test dependency's pin takes effect, if that is not the project's own

    @property
    def has_dependencies(self) -> bool:
        """Return whether it names anything to install."""
        return bool(self.requirements or self.groups or self.extras)
