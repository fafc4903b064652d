"""The `marblegym` command. Each command imports what it needs only when it runs, so `--help` is quick."""

import io
import logging
import os
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from marblegym import __version__
from marblegym.cli import evaluating, exporting, learning, playing, solving
from marblegym.envs.support.errors import MissingExtraError, UsageError, WrongTypeError
from marblegym.envs.support.terminal import printable

# Exit statuses
USAGE_ERROR = 2
INTERRUPTED = 130


def _status_of(interrupt: KeyboardInterrupt) -> int:
    return getattr(interrupt, "exit_status", INTERRUPTED)


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """Typer would give every signal the status of Ctrl-C."""
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as interrupt:
            return _status_of(interrupt)


app = typer.Typer(cls=_Commands, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command("list")(learning.list_everything)
app.command()(learning.train)
app.command(context_settings={"allow_extra_args": True})(learning.sweep)
app.command("eval")(evaluating.evaluate)
app.command()(evaluating.benchmark)
app.command()(exporting.export)
app.command()(exporting.dataset)
app.command()(solving.solve)
app.command()(evaluating.exploit)
app.command()(evaluating.match)
app.command()(evaluating.tournament)
app.command()(playing.play)
app.command()(playing.replay)
app.command()(playing.serve)


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context, version: bool = typer.Option(False, "--version", help="Show the version.")
) -> None:
    """Marble Solitaire and Fox and Geese for reinforcement learning."""
    if version:
        print(__version__)
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def _cause(error: Exception) -> str | None:
    """The message for a user's mistake, or None for a bug, which keeps its traceback."""
    if hasattr(error, "format_message"):  # the parser's errors
        return str(error.format_message())
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, UsageError | WrongTypeError | OSError | MissingExtraError):
        return str(error)
    return None


class _LogLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"marblegym: {printable(super().format(record))}"


def main(arguments: list[str] | None = None) -> int:
    handler = logging.StreamHandler()
    handler.setFormatter(_LogLine())
    logging.basicConfig(handlers=[handler])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show is no error
    try:
        return int(app(arguments, prog_name="marblegym", standalone_mode=False) or 0)
    except KeyboardInterrupt as interrupt:
        return _status_of(interrupt)
    except typer.Abort as abort:
        # Typer takes any EOFError for Ctrl-D. Our prompts catch their own, so this one is a fault.
        raise abort.__cause__ or abort from None
    except Exception as error:
        cause = _cause(error)
        if cause is None or os.environ.get("MARBLEGYM_TRACEBACK"):
            raise
        print("marblegym:", printable(" ".join(cause.split())), file=sys.stderr)
        return USAGE_ERROR
