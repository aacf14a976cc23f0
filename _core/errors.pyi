from collections.abc import Callable
from typing import TypeVar

F = TypeVar("F", bound=Callable[..., object])

def ignoring_underflow(function: F) -> F: ...
