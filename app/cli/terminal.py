"""A game at the terminal."""

import itertools
import time
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.text import Text

from marblegym.agents import Agent, load
from marblegym.agents.solver import search
from marblegym.envs.files import write_file
from marblegym.envs.game import Game
from marblegym.envs.records import GameRecord, format_record
from marblegym.envs.render.notices import notices
from marblegym.envs.render.text import diagram
from marblegym.envs.rules.bits import random_words
from marblegym.envs.rules.solitaire import Solitaire

_STYLES = {"o": "bold bright_blue", "G": "bold", "E": "bold yellow", "F": "bold red", r"\.": "dim"}
_HELP = "Type a move such as {}, or: moves, hint, undo, save [FILE], help, quit."
_HINT_BUDGET = 500_000
_WATCHING_PAUSE = 0.4


def show_board(console: Console, game: Game) -> None:
    console.print()
    for line in diagram(game.rules, game.now[0]):
        text = Text(line)
        for pattern, style in _STYLES.items():
            text.highlight_regex(pattern, style)
        console.print(text)
    console.print(game.caption(), style="bold")
    for notice in notices(game):
        console.print(notice, style="yellow")


def plain_console() -> Console:
    """One that shows users' text as it is."""
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


class Table:
    """`agents` holds whoever is not a person, by side."""

    def __init__(self, game: Game, agents: dict[str, Agent], seed: int | None) -> None:
        self.game, self.agents = game, agents
        self.sides = ("player",) if isinstance(game.rules, Solitaire) else ("fox", "geese")
        self.generator, self.console = np.random.default_rng(seed), plain_console()
        self.saved_as: set[Path] = set()

    def run(self) -> None:
        watching = len(self.agents) == len(self.sides)
        if not watching:
            self.help()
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
        self.console.print(f"{agent.name} plays {self.game.rules.move_names[action]}")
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
                    self.game.play_move(line)
            except (ValueError, OSError) as error:
                self.console.print(str(error), style="red")
        return True

    def _legal(self) -> list[str]:
        return sorted(
            self.game.rules.move_names[a] for a in np.flatnonzero(self.game.rules.masks(self.game.now)[0])
        )

    def help(self) -> None:
        self.console.print(_HELP.format((self._legal() or self.game.rules.move_names)[0]))

    def moves(self) -> None:
        self.console.print(" ".join(self._legal()) or "The game is over.")

    def hint(self) -> None:
        rules = self.game.rules
        if self.game.is_over:
            raise ValueError("The game is over.")
        if not isinstance(rules, Solitaire):
            self.console.print(f"Hint: {rules.move_names[self._choice_of(load('alphabeta:6'))]}")
            return
        solvable, actions, _ = search(rules, self.game.now, _HINT_BUDGET)
        if solvable:
            self.console.print(f"Hint: {rules.move_names[actions[0]]} keeps a perfect game within reach.")
        else:
            self.console.print(
                "I found no perfect game from here."
                if solvable is None
                else "No perfect game is left. Try undo."
            )

    def undo(self) -> None:
        """Go back to the last time that a person acted."""
        own = [count for count, side in enumerate(self.game.sides()) if side not in self.agents]
        if not own:
            raise ValueError("There is nothing to undo.")
        self.game.rewind(own[-1])

    def save(self, path: Path | None) -> None:
        numbered = (Path(f"game-{number}.txt") for number in itertools.count(1))
        path = path or next(free for free in numbered if not free.exists())
        if path.exists() and path not in self.saved_as:
            raise ValueError(f"{path} exists already; choose another name.")
        names = {side: self.agents[side].name if side in self.agents else "human" for side in self.sides}
        write_file(path, format_record(GameRecord(self.game, names)))
        self.saved_as.add(path)
        self.console.print(f"Saved {path}")
