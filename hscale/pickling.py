"""Pickles that hold an object's state, and not what it has worked out since."""

from functools import cached_property
from typing import Any


def without_caches(self: object) -> dict[str, Any]:
    """A `__getstate__` that leaves out the values of cached properties."""
    return {
        name: value
        for name, value in vars(self).items()
        if not isinstance(getattr(type(self), name, None), cached_property)
    }
