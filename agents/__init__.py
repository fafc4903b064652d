"""Whatever picks a move. `load` gives an agent by name; `Oracle` and `solve` give exact answers."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
