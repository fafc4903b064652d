from .core.agent import Agent as Agent
from .language_models import score_replies as score_replies
from .names import load as load
from .planning import tree_search as tree_search
from .solving import Oracle as Oracle
from .solving import solve as solve
