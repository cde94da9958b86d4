"""These errors stop vbisect. What the repro did is a value instead, and only values are stored."""


class VbisectError(Exception):
    """This is an error for the user, which says what went wrong, where, and what to do about it."""

    exit_code = 70

    def __init__(self, message: str, hint: str = "", where: str = "") -> None:
        super().__init__(message, hint, where)
        self.message = message
        self.hint = hint
        self.where = where

    def __str__(self) -> str:
        """Return the message, after its place if it has one."""
        if self.where:
            return f"{self.where}: {self.message}"
        return self.message


class InputError(VbisectError):
    """A flag or a file is wrong."""

    exit_code = 2


class RefusedArguments(InputError):
    """pytest does not know an argument of the command, perhaps for want of a plugin."""


class Inconclusive(VbisectError):
    """There is nothing to work with."""

    exit_code = 3


class MachineError(VbisectError):
    """The network, a login, the disk or an interpreter failed us."""

    exit_code = 4


class NoDownload(MachineError):
    """A Python that is not installed could not be fetched."""


class Forbidden(MachineError):
    """An index answered 403, as some do for any package that they lack."""


class NotConfined(MachineError):
    """The system refused a step that confines a command, so the command did not start."""


class Stopped(Exception):
    """The work was called off before its end."""


class OutOfRuns(Stopped):
    """`--max-runs` is used up."""


class OutOfTime(OutOfRuns):
    """`--time-limit` has passed."""


def machine_error(error: OSError) -> MachineError:
    """Return an error for the user in place of one from the system, naming the file if there is one."""
    message = str(error.strerror or error)
    if error.filename:
        message = f"{error.filename}: {message}"
    return MachineError(message, "check the disk's free space and permissions; the same command resumes")
