"""A game at the terminal."""

import itertools
import time
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.text import Text

from marblegym.agents.by_game import solver_for
from marblegym.agents.core.agent import Agent
from marblegym.envs.core.bits import random_words
from marblegym.envs.core.history import GameRecord, History, format_record
from marblegym.envs.render.viewer import diagram
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import write_file
from marblegym.envs.support.terminal import printable
from marblegym.envs.text.moves import read_move

_STYLES = {"o": "bold bright_blue", "G": "bold", "E": "bold yellow", "F": "bold red", r"\.": "dim"}
_HELP = "Type a move such as {}, or: moves, hint, prove, undo, save [FILE], help, quit."
_WATCHING_PAUSE = 0.4


def show_board(console: Console, game: History) -> None:
    console.print()
    for line in diagram(game.rules, game.now[0]):
        text = Text(line)
        for pattern, style in _STYLES.items():
            text.highlight_regex(pattern, style)
        console.print(text)
    console.print(game.caption(), style="bold")
    for notice in game.notices():
        console.print(notice, style="yellow")


def plain_console() -> Console:
    """One that shows users' text as it is."""
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


class TerminalGame:
    """`agents` holds whoever is not a person, by side."""

    def __init__(self, game: History, agents: dict[str, Agent], seed: int | None) -> None:
        self.game, self.agents = game, agents
        self.sides = game.rules.players[::-1]
        self.generator, self.console = np.random.default_rng(seed), plain_console()
        self.saved_as: set[Path] = set()

    def run(self) -> None:
        watching = len(self.agents) == len(self.sides)
        if not watching:
            self.list_commands()
        while True:
            show_board(self.console, self.game)
            if watching and self.game.is_over:
                return
            if self.game.side in self.agents and not self.game.is_over:
                time.sleep(_WATCHING_PAUSE if self.console.is_terminal else 0)
                self._agent_acts(self.agents[self.game.side])
            elif not self._ask():
                return

    def _choice_of(self, agent: Agent) -> int:
        return int(agent.choose(self.game.rules, self.game.now, random_words(self.generator, 1))[0])

    def _agent_acts(self, agent: Agent) -> None:
        action = self._choice_of(agent)
        self.console.print(printable(f"{agent.name} plays {self.game.rules.notation.move_names[action]}"))
        self.game.play(action)

    def _ask(self) -> bool:
        """Read lines until the game changes. False means that the person is done."""
        before = len(self.game.actions)
        while len(self.game.actions) == before:
            try:
                line = input("undo, save or quit> " if self.game.is_over else f"{self.game.side}> ").strip()
            except EOFError:
                self.console.print()
                return False
            word, _, rest = line.partition(" ")
            commands = {
                "moves": self.moves,
                "hint": self.hint,
                "prove": lambda: self.hint(build=True),
                "undo": self.undo,
                "help": self.help,
                "?": self.help,
            }
            try:
                if word.lower() in ("quit", "exit", "q"):
                    return False
                if word.lower() == "save":
                    self.save(Path(rest.strip(" \"'")).expanduser() if rest.strip() else None)
                elif word.lower() in commands:
                    commands[word.lower()]()
                elif line:
                    self.game.play_move(read_move(self.game.rules, line))
            except (UsageError, OSError) as error:
                self.console.print(printable(str(error)), style="red")
        return True

    def _legal(self) -> list[str]:
        return sorted(
            self.game.rules.notation.move_names[a]
            for a in np.flatnonzero(self.game.rules.masks(self.game.now)[0])
        )

    def help(self) -> None:
        for paragraph in self.game.rules.notation.how_to_play():
            self.console.print(printable(paragraph), soft_wrap=False)
        self.list_commands()

    def list_commands(self) -> None:
        self.console.print(_HELP.format((self._legal() or self.game.rules.notation.move_names)[0]))

    def moves(self) -> None:
        self.console.print(" ".join(self._legal()) or "The game is over.")

    def hint(self, build: bool = False) -> None:
        """`prove` is a hint that may take the time to build a table."""
        if self.game.is_over:
            raise UsageError("The game is over.")
        self.console.print(solver_for(self.game.rules, build).hint(self.game.now))

    def undo(self) -> None:
        """Go back to the last time that a person acted."""
        own = [count for count, side in enumerate(self.game.sides()) if side not in self.agents]
        if not own:
            raise UsageError("There is nothing to undo.")
        self.game.rewind(own[-1])

    def save(self, path: Path | None) -> None:
        numbered = (Path(f"game-{number}.txt") for number in itertools.count(1))
        path = path or next(free for free in numbered if not free.exists())
        names = {side: self.agents[side].name if side in self.agents else "human" for side in self.sides}
        write_file(path, format_record(GameRecord(self.game, names)), replace=path in self.saved_as)
        self.saved_as.add(path)
        self.console.print(printable(f"Saved {path}"))
