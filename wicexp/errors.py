"""The errors that users are meant to see."""


class WicexpError(Exception):
    """A fault that the user can fix. The message names the place, the cause and the way out."""

    exit_code = 1


class Interrupted(WicexpError):
    """The work was stopped by a signal."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message, signal_number)
        self.exit_code = 128 + signal_number

    def __str__(self) -> str:
        return str(self.args[0])


class CannotScore(WicexpError):
    """A task has nothing to measure. If the job has other tasks, they still run."""
