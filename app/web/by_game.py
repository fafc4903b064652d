"""The table of what the page knows about one game only."""

from marblegym.envs.core.rules import Rules
from marblegym.web.fox_and_geese import FoxAndGeeseTeacher
from marblegym.web.fox_games import FoxGameTeacher
from marblegym.web.solitaire import SolitaireTeacher
from marblegym.web.teacher import Teacher

TEACHERS: dict[str, type[Teacher]] = {
    "solitaire": SolitaireTeacher,
    "fox_and_geese": FoxAndGeeseTeacher,
    "fox_game": FoxGameTeacher,
}


def teacher_for(rules: Rules) -> Teacher:
    return TEACHERS[rules.name](rules)
