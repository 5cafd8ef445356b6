"""Checking a mapping of keys with pydantic, and saying what is wrong in our own words."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from qhw._util.text import quoted, suggestion


class Keys(BaseModel):
    """The keys that a file may hold."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class KeyFaults(Exception):
    """Some keys are unknown, missing or badly set. `reasons` has a message for each."""

    def __init__(self, reasons: Mapping[str, str]) -> None:
        super().__init__(reasons)
        self.reasons = dict(reasons)


Model = TypeVar("Model", bound=Keys)


def validate_keys(model: type[Model], values: Mapping[str, Any], *, other_keys: tuple[str, ...] = ()) -> Model:
    """Build the model from a mapping, or raise KeyFaults.

    A key with no value counts as left out. `other_keys` are valid keys outside the model, which may be suggested for a
    misspelt one.
    """
    try:
        return model(**{k: v for k, v in values.items() if v is not None or k not in model.model_fields})
    except ValidationError as error:
        reasons: dict[str, str] = {}
        for fault in error.errors():
            key = str(fault["loc"][0])
            if fault["type"] == "extra_forbidden":
                reason = f"unknown key {quoted(key)}; {suggestion(key, [*other_keys, *model.model_fields])}"
            elif fault["type"] == "missing":
                reason = f'the key "{key}" is missing'
            else:
                cause = fault["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
                reason = f"{key}: {quoted(values[key])} {cause.split(', unable to')[0]}"
            reasons.setdefault(key, reason)
        raise KeyFaults(reasons) from None
