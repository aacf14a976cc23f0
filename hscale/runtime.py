"""Threads, progress bars, and NumPy's settings."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ContextDecorator, contextmanager
from functools import cache, cached_property
from types import FunctionType
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (its BLAS has to be loaded before threadpoolctl looks)
from threadpoolctl import ThreadpoolController

from hscale._core.errors import ignoring_underflow
from hscale.checks import integer
from hscale.machine import processors

T = TypeVar("T")
Mapper = Callable[[Callable[[Any], T], Iterable[Any]], Iterable[T]]


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def _release_blas() -> None:
    """Let another thread set the limit next.

    threadpoolctl ignores all other threads until the one that set it has left a `with` block.
    """
    with _controller().limit():
        pass


class _SerialBlas(ContextDecorator):
    """Holds BLAS to one thread for as long as any caller, on any thread, is inside.

    Its threads would compete with ours, and their number would change results in the last bit.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limits = _controller().limit(limits=1, user_api="blas")
                _release_blas()
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limits.restore_original_limits()
                _release_blas()


serial_blas = _SerialBlas()


def thread_count(threads: int | None) -> int:
    """The number of threads for a `threads` argument: one for each allowed core, up to 8."""
    return min(processors(), 8) if threads is None else integer("threads", threads)


@contextmanager
def thread_map(threads: int) -> Iterator[Mapper[Any]]:
    """A `map` that runs on this many threads. On Ctrl-C, tasks not yet begun are dropped."""
    with serial_blas:
        if threads <= 1:
            yield map
            return
        pool = ThreadPoolExecutor(threads)
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)


class _NoBar(AbstractContextManager):
    """As much of a tqdm bar as hscale uses. Making a real one costs a millisecond."""

    n = total = 0

    def update(self, _: int = 1) -> None:
        pass

    def set_description(self, _: str, refresh: bool) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        pass


def progress_bar(progress: bool | None, description: str, total: int | None = None) -> Any:
    """A tqdm bar. By default it appears after two seconds, and only where someone can see it."""
    stream = sys.stderr
    if stream is None or getattr(stream, "closed", False):
        return _NoBar()
    notebook = type(stream).__module__.startswith("ipykernel")
    watched = notebook or (hasattr(stream, "isatty") and stream.isatty())
    if not (watched if progress is None else progress):
        return _NoBar()
    from tqdm import tqdm

    return tqdm(desc=description, total=total, delay=0 if progress else 2, leave=False, miniters=0)


def shield(namespace: dict[str, Any]) -> None:
    """Make a module's public functions and methods ignore underflow, as NumPy does by default.

    A far tail's density rightly underflows, in too many places to guard each, and a host's
    `np.seterr(all="raise")` would turn that into an error. Its other settings stay in force.
    """
    classes: set[type] = set()
    for name in namespace["__all__"]:
        if isinstance(public := namespace[name], type):
            classes.update(kind for kind in public.__mro__ if kind.__module__.startswith("hscale."))
        elif isinstance(public, FunctionType):
            namespace[name] = ignoring_underflow(public)
            namespace[name].__module__ = namespace["__name__"]  # where pickle has to find it
    for kind in classes:
        for name, member in vars(kind).copy().items():
            if name.startswith("_") and name not in ("__init__", "__call__", "__repr__"):
                continue
            if isinstance(member, FunctionType):
                setattr(kind, name, ignoring_underflow(member))
            elif isinstance(member, classmethod):
                setattr(kind, name, classmethod(ignoring_underflow(member.__func__)))
            elif isinstance(member, property) and member.fget:
                setattr(kind, name, member.getter(ignoring_underflow(member.fget)))
            elif isinstance(member, cached_property):
                member.func = ignoring_underflow(member.func)
