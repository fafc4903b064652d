"""A game at the terminal: playing one, and stepping through one that was played."""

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
_QUIT = ("quit", "exit", "q")
_WATCHING_PAUSE = 0.4  # seconds before an agent's move


def _plain_console() -> Console:
    """One that shows users' text as it is."""
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def _caption(game: History) -> str:
    """With the variant's names for its pieces, unless the diagram could then no longer be pasted back."""
    notation = game.rules.notation
    usual = game.caption()
    renamed = notation.in_own_words(usual)
    hides_who_acts = notation.find_status(usual) and not notation.find_status(renamed)
    return usual if hides_who_acts else renamed


def _show_board(console: Console, game: History) -> None:
    console.print()
    for line in diagram(game.rules, game.now[0]):
        text = Text(line)
        for pattern, style in _STYLES.items():
            text.highlight_regex(pattern, style)
        console.print(text)
    console.print(printable(_caption(game)), style="bold")
    for notice in game.notices():
        console.print(printable(game.rules.notation.in_own_words(notice)), style="yellow")


def step_through(game: History, verdicts: list[str] | None) -> None:
    """Show the board after each action, and wait for Enter as long as there is input."""
    console = _plain_console()
    shown = History(game.rules, game.states[0])
    has_input = True
    for index, number in enumerate(game.move_numbers()):
        _show_board(console, shown)
        if has_input:
            try:
                answer = input("Enter for the next move, q to stop> ")
                if answer.strip().lower().startswith("q"):
                    return
            except EOFError:
                has_input = False
        action = game.actions[index]
        verdict = verdicts[index] if verdicts else ""
        console.print(f"\n{number}. {game.rules.notation.move_names[action]}", verdict)
        shown.play(action)
    _show_board(console, shown)


class TerminalGame:
    """The loop of `play`.

    Args:
        agents: by side, whoever is not a person.
        replaceable: the files that `save` may write over. It adds those that it writes.
    """

    def __init__(
        self, game: History, agents: dict[str, Agent], seed: int | None, replaceable: set[Path]
    ) -> None:
        self.game = game
        self.agents = agents
        self.replaceable = replaceable
        self.generator = np.random.default_rng(seed)
        self.console = _plain_console()

    def run(self) -> None:
        is_watching = len(self.agents) == len(self.game.rules.players)
        if not is_watching:
            self.list_commands()
        while True:
            _show_board(self.console, self.game)
            if is_watching and self.game.is_over:
                return
            if self.game.side in self.agents and not self.game.is_over:
                self._agent_acts(self.agents[self.game.side])
            elif not self._person_acts():
                return

    def _agent_acts(self, agent: Agent) -> None:
        if self.console.is_terminal:
            time.sleep(_WATCHING_PAUSE)
        seeds = random_words(self.generator, 1)
        action = int(agent.choose(self.game.rules, self.game.now, seeds)[0])
        self.console.print(printable(f"{agent.name} plays {self.game.rules.notation.move_names[action]}"))
        self.game.play(action)

    def _person_acts(self) -> bool:
        """Read lines until the game changes. False means that the person is done."""
        before = len(self.game.actions)
        while len(self.game.actions) == before:
            side = printable(self.game.rules.notation.in_own_words(self.game.side))
            try:
                line = input("undo, save or quit> " if self.game.is_over else f"{side}> ").strip()
            except EOFError:
                self.console.print()
                return False
            if line.partition(" ")[0].lower() in _QUIT:
                return False
            try:
                self._obey(line)
            except (UsageError, OSError) as error:
                self.console.print(printable(str(error)), style="red")
        return True

    def _obey(self, line: str) -> None:
        word, _, rest = line.partition(" ")
        match word.lower():
            case "":
                pass
            case "moves":
                self.console.print(" ".join(self._legal_moves()) or "The game is over.")
            case "hint":
                self.hint(build=False)
            case "prove":
                self.hint(build=True)
            case "undo":
                self.undo()
            case "save":
                name = rest.strip(" \"'")
                self.save(Path(name).expanduser() if rest.strip() else None)
            case "help" | "?":
                self.help()
            case _:
                self.game.play_move(read_move(self.game.rules, line))

    def _legal_moves(self) -> list[str]:
        rules = self.game.rules
        actions = np.flatnonzero(rules.masks(self.game.now)[0])
        return sorted(rules.notation.move_names[action] for action in actions)

    def help(self) -> None:
        for paragraph in self.game.rules.notation.how_to_play():
            self.console.print(printable(paragraph), soft_wrap=False)
        self.list_commands()

    def list_commands(self) -> None:
        examples = self._legal_moves() or self.game.rules.notation.move_names
        self.console.print(_HELP.format(examples[0]))

    def hint(self, build: bool) -> None:
        """With `build`, it may take the time to build a table."""
        if self.game.is_over:
            raise UsageError("The game is over.")
        hint = solver_for(self.game.rules, build).hint(self.game.now)
        self.console.print(printable(self.game.rules.notation.in_own_words(hint)))

    def undo(self) -> None:
        """Go back to the last time that a person acted."""
        by_people = [index for index, side in enumerate(self.game.sides()) if side not in self.agents]
        if not by_people:
            raise UsageError("There is nothing to undo.")
        self.game.rewind(by_people[-1])

    def save(self, path: Path | None) -> None:
        if path is None:
            numbered = (Path(f"game-{number}.txt") for number in itertools.count(1))
            path = next(candidate for candidate in numbered if not candidate.exists())
        sides = reversed(self.game.rules.players)
        names = {side: self.agents[side].name if side in self.agents else "human" for side in sides}
        write_file(path, format_record(GameRecord(self.game, names)), replace=path in self.replaceable)
        self.replaceable.add(path)
        self.console.print(printable(f"Saved {path}"))
