"""A read-only dict."""

from typing import NoReturn, TypeVar

Value = TypeVar("Value")


class Frozen(dict[str, Value]):
    """A dict that cannot be changed. Unlike a mapping proxy, it goes through `json`, `pickle` and pandas."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("results are read-only; dict() makes a copy that is not")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[str, Value]]]:
        return type(self), (dict(self),)
