"""Arguments of algorithms and callbacks. Their signatures hold each range once, for scripts and recipes."""

import functools
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast

from pydantic import Field, ValidationError, validate_call

from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import quote

Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
BatchSize = Annotated[int, Field(ge=2)]
StallCost = Annotated[float, Field(ge=0, le=0.1)]
LearningRate = Positive | Callable[[float], float]
Function = TypeVar("Function", bound=Callable[..., Any])


def complaint(error: Any) -> str:
    """About one value, from an entry of pydantic's `errors()`."""
    return f"{error['msg'].replace('Input should', 'it should')}, not {quote(error['input'])}"


def checked(function: Function) -> Function:
    """Refuse an argument that lies outside the range in its annotation."""
    validated = validate_call(config={"arbitrary_types_allowed": True})(function)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return validated(*args, **kwargs)
        except ValidationError as error:
            first = error.errors()[0]
            raise UsageError(f"the argument {first['loc'][0]}: {complaint(first)}") from None

    return cast(Function, call)
