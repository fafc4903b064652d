"""Reading the JSON that a release stored."""

from typing import TypeVar

from pydantic import AfterValidator, BaseModel, ValidationError

from marblegym.envs.support.errors import UsageError

Stored = TypeVar("Stored", bound=BaseModel)


def readable_version(newest: int) -> AfterValidator:
    """For a format's field `version`, which must come first so that its error is the one shown."""

    def check(version: int) -> int:
        if not 1 <= version <= newest:
            raise ValueError(
                f"this is format version {version}, and this marblegym reads up to version {newest}"
            )
        return version

    return AfterValidator(check)


def read_json(model: type[Stored], text: str, source: str) -> Stored:
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "not JSON of the right form"
        raise UsageError(f"{source}: {where}: {first['msg'].removeprefix('Value error, ')}") from None
