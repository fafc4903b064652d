"""What a language model is told about a position, and how its reply is read."""

import functools
import re
from collections.abc import Iterable

import numpy as np

from marblegym.envs.core.arrays import Actions, GameArray
from marblegym.envs.core.rules import Rules
from marblegym.envs.render.viewer import diagram
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.text import QUOTES, quote, tidy_move

NO_MOVE = -1
_COORDINATES = "Letters name the columns, and numbers the rows."
_SLANTED_COORDINATES = "A letter names the line that slants down to its left, and a number the row."
# It holds no move, so that echoing the prompt answers nothing.
_QUESTION = "Choose the best move. End your reply with that one move between <answer> and </answer>."

# The ways in which models mark their answer.
_TAGGED = re.compile(r"<answer>([^<]*)(?:</answer>|\Z)")  # a stop sequence may cut off the closing tag
_BOXED = re.compile(r"\\boxed\s?\{((?:[^{}]|\{[^{}]{0,200}\}){0,200})\}")
_LAST_BOLD = re.compile(r"\*\*([^*\n]{1,200})\*\*[\s.!]*\Z")
_LABEL = re.compile(r"[a-z *#]*:")  # as in "final answer:"
_LATEX_ARROW = re.compile(r"\\(?:to|rightarrow)(?![a-z])")
_MARKUP = re.compile(rf"\\[a-z]*|[{{}}()\[\]$*_!{QUOTES}]")


def write_prompts(rules: Rules, games: GameArray, legal_moves: bool) -> list[str]:
    """The prompt of a finished game gives its result, and asks for nothing."""
    notation = rules.notation
    coordinates = _SLANTED_COORDINATES if rules.board.lattice == "hex" else _COORDINATES
    how_to_play = "\n".join([*notation.how_to_play(), coordinates])
    prompts = []
    for game, mask in zip(games, rules.masks(games), strict=True):
        lines = [how_to_play, "", *diagram(rules, game), ""]
        if game["ending"] or len(rules.players) > 1:
            lines.append(notation.in_own_words(f"{notation.caption(game)}."))
        if not game["ending"]:
            lines += map(notation.in_own_words, notation.notices(game))
            if legal_moves:
                names = [notation.move_names[action] for action in np.flatnonzero(mask)]
                lines.append(f"Legal moves: {', '.join(names)}")
            lines.append(_QUESTION)
        prompts.append("\n".join(lines))
    return prompts


def check_replies(replies: object, count: int) -> list[str]:
    """One text counts as a list of one."""
    if isinstance(replies, str):
        replies = [replies]
    if not isinstance(replies, Iterable):
        raise WrongTypeError(f"the replies must be a list of texts, not {quote(replies)}")
    texts = list(replies)
    for text in texts:
        if not isinstance(text, str):
            raise WrongTypeError(f"a reply must be text, not {quote(text)}")
    if len(texts) != count:
        raise UsageError(f"got {len(texts):,} replies for {count:,} positions; give one for each")
    return texts


def read_replies(rules: Rules, replies: list[str]) -> Actions:
    """The one action that each reply ends with, legal or not, or NO_MOVE."""

    @functools.cache
    def action_named(answer: str) -> int:
        plain = _LATEX_ARROW.sub("-", answer).replace(r"\times", "x")
        plain = _MARKUP.sub("", plain)
        try:
            actions = rules.notation.parse_move(tidy_move(plain))
        except UsageError:
            return NO_MOVE
        return actions[0] if len(actions) == 1 else NO_MOVE

    def read(reply: str) -> int:
        conclusion = _conclusion(reply)
        marked, afterword = _last_marked_answer(conclusion)
        for answer in [*_unmarked_answers(afterword), marked]:
            action = action_named(answer)
            if action != NO_MOVE:
                return action
        return NO_MOVE

    return np.array([read(reply) for reply in replies], np.int64)


def why_unread(reply: str) -> str:
    return f"a reply must end with one move between <answer> and </answer>, not with {quote(reply[-60:])}"


def _conclusion(reply: str) -> str:
    """In lower case, without a reasoning model's thoughts, which may be unfinished."""
    after_thoughts = reply.lower().rpartition("</think>")[2]
    return after_thoughts.partition("<think>")[0].rstrip()


def _last_marked_answer(text: str) -> tuple[str, str]:
    """What the last pair of tags or the last box holds, if there is one, and the text after it."""
    start = max(text.rfind("<answer>"), text.rfind(r"\boxed"), 0)
    found = _TAGGED.match(text, start) or _BOXED.match(text, start)
    if found is None:
        return "", text
    return found[1], text[found.end() :]


def _unmarked_answers(text: str) -> list[str]:
    """The last line, without any label, and the bold words that end it."""
    last_line = text.rstrip("`\n ").rpartition("\n")[2]
    label = _LABEL.match(last_line)
    answers = [last_line[label.end() :] if label else last_line]
    bold = _LAST_BOLD.search(last_line)
    if bold:
        answers.append(bold[1])
    return answers
