"""What a user can get wrong, a missing extra included. Our own faults are other errors, with a traceback."""

import importlib.util

# What each of the package's extras installs.
_TRAIN = ("torch", "stable_baselines3", "sb3_contrib", "tensorboard", "matplotlib", "tomli_w")
_ONNX = ("onnx", "onnxruntime")
_MODULES = {
    "train": _TRAIN,
    "window": ("pygame",),
    "web": ("fastapi", "uvicorn"),
    "ray": ("ray",),
    "onnx": _ONNX,
    "export": (*_TRAIN, *_ONNX, "onnxscript"),
}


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
    """An agent in its own process ran out of time, or that process ended."""


class WrongTypeError(TypeError):
    """Like `UsageError`, for a value of the wrong type."""


class Terminated(KeyboardInterrupt):
    """SIGTERM, which is handled as Ctrl-C is."""

    exit_status = 143


class MissingExtraError(ImportError):
    """An optional dependency is not installed. The message says how to get it."""


def is_installed(extra: str) -> bool:
    return all(map(importlib.util.find_spec, _MODULES[extra]))


def require(extra: str, purpose: str) -> None:
    for module in _MODULES[extra]:
        if importlib.util.find_spec(module) is None:
            raise MissingExtraError(
                f'{purpose} needs {module}; in a clone of marblegym, run: pip install ".[{extra}]"'
            )
