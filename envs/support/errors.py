"""What a user can get wrong, as opposed to our own faults, which keep their traceback."""


class UsageError(ValueError):
    """A wrong value from the caller: an option, a position, a move, an agent's name or a file's content.

    The message names the cause, and nothing has been changed.
    """


class UntrustedError(UsageError):
    """A file would run code, and the user has not said to trust it."""


class RemoteError(UsageError):
    """An agent raised in its own process. The note holds the traceback."""


class DroppedOutError(RemoteError):
    """That agent ran out of time, or its process ended."""


class WrongTypeError(TypeError):
    """The same for a value of the wrong type."""


class Terminated(KeyboardInterrupt):
    """SIGTERM, which is handled as Ctrl-C is."""

    exit_status = 143
