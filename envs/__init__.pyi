from .adapters.states import Game as Game
from .adapters.states import States as States
from .fox_and_geese.batch import BatchStep as BatchStep
from .fox_and_geese.batch import FoxAndGeeseBatch as FoxAndGeeseBatch
from .ids import load_game as load_game
from .support.errors import UsageError as UsageError
from .wrappers import mask_in_observation as mask_in_observation
from .wrappers import numeric_info as numeric_info
