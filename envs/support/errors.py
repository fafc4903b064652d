"""What a user can get wrong, as opposed to our own faults, which keep their traceback."""

import importlib.util


class UsageError(ValueError):
    """A wrong value from the caller: an option, a position, a move, an agent's name or a file's content.

    The message names the cause, and nothing has been changed.
    """


class WrongBoardError(UsageError):
    """A position has not this board's rows, and may be meant for another board."""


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


# Optional dependencies.


_MODULES = {
    "train": ("torch", "stable_baselines3", "sb3_contrib", "tensorboard", "matplotlib", "tomli_w"),
    "window": ("pygame",),
    "web": ("fastapi", "uvicorn"),
    "ray": ("ray",),
    "onnx": ("onnx", "onnxruntime"),
}
_MODULES["export"] = (*_MODULES["train"], *_MODULES["onnx"], "onnxscript")


class MissingExtraError(ImportError):
    pass


def is_installed(extra: str) -> bool:
    return all(map(importlib.util.find_spec, _MODULES[extra]))


def require(extra: str, purpose: str) -> None:
    for module in _MODULES[extra]:
        if importlib.util.find_spec(module) is None:
            raise MissingExtraError(
                f'{purpose} needs {module}; in a clone of marblegym, run: pip install ".[{extra}]"'
            )
