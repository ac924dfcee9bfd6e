"""The two kinds of typed value: what drift-watch stores, and what a user writes."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from drift_watch.core.errors import unknown

Json = dict[str, Any]  # a JSON object


class Record(BaseModel):
    """An immutable value that survives a round trip through JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class UnknownKeyError(ValueError):
    def __init__(self, key: str, valid: list[str]) -> None:
        super().__init__(unknown("key", key, valid))
        self.key = key


class Setting(BaseModel):
    """Part of the config. An unknown key is a mistake, so it is refused."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: object) -> object:
        valid = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in valid:
                raise UnknownKeyError(str(key), valid)
        return given


def as_list(given: object) -> object:
    """Wrap a lone string in a list, so that a setting takes one value or several."""
    return [given] if isinstance(given, str) else given


def _variable_name(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("give the name of an environment variable, and put the secret in that")
    return name


ONE_OR_MORE = BeforeValidator(as_list, json_schema_input_type=str | list[str])
Variable = Annotated[str, AfterValidator(_variable_name)]
