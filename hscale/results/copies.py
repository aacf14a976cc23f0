"""Public arrays through which a fit cannot be changed."""

from typing import Any

from hscale.checks import Array


class Copied:
    """A dataclass' field that gives a fresh copy of its array each time that it is read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type | None = None) -> Array:
        if instance is None:  # which tells the dataclass that there is no default
            raise AttributeError(self._name)
        return vars(instance)[self._name].copy()

    def __set__(self, instance: Any, array: Array) -> None:
        vars(instance)[self._name] = array
