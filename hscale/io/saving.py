"""Fits to and from files, by way of the schema."""

import os
from functools import cache
from types import NoneType, UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin, get_type_hints

import numpy as np

from hscale.checks import Array
from hscale.io import container as storage
from hscale.io import schema
from hscale.io.consistency import check_object, require
from hscale.io.container import FormatError, PathLike
from hscale.results.fit import Fit

_KINDS = {"finite": "f", "extended": "f", "int": "i", "bool": "b", "any": "fib"}


class Slot(NamedTuple):
    """What may be stored in one place."""

    hint: Any
    shape: tuple[str, ...] = ()
    numbers: str = "finite"

    @property
    def present(self) -> Any:
        """The type, if the value is not None."""
        if get_origin(self.hint) not in (Union, UnionType):
            return self.hint
        (hint,) = (option for option in get_args(self.hint) if option is not NoneType)
        return hint

    def items(self, count: int) -> list["Slot"]:
        """The slots of the values of a tuple or dict of this length."""
        hints = get_args(self.present)
        if get_origin(self.present) is dict:
            hints = hints[1:] * count
        elif hints[-1] is ...:
            hints = hints[:1] * count
        return [Slot(hint, self.shape[1:], self.numbers) for hint in hints]


@cache
def slots(name: str) -> dict[str, Slot]:
    """The fields of one entry of the schema."""
    cls, fields = schema.CLASSES[name]
    hints, found = get_type_hints(cls), {}
    for text in fields.split():
        field, shape, numbers = [*text.split(":"), "", ""][:3]
        found[field] = Slot(
            hints[field], tuple(filter(None, shape.split(","))), numbers or "finite"
        )
    return found


def _encode(value: Any, slot: Slot) -> Any:
    hint = slot.present
    if value is None or isinstance(value, np.ndarray):
        return value
    if hint in (bool, int, float, str):
        return hint(value)
    if get_origin(hint) is tuple:
        return [_encode(*pair) for pair in zip(value, slot.items(len(value)), strict=True)]
    if get_origin(hint) is dict:
        return dict(zip(value, map(_encode, value.values(), slot.items(len(value))), strict=True))
    names = {cls: name for name, (cls, _) in schema.CLASSES.items()}
    if (name := names.get(type(value))) is None:
        raise TypeError(f"a {type(value).__name__} cannot be saved")
    return {"@class": name} | {k: _encode(getattr(value, k), s) for k, s in slots(name).items()}


class _Decoder:
    """Builds objects from a tree in which nothing is trusted.

    It follows the annotations, so the tree can choose neither its depth nor any other class.
    """

    def __init__(self, version: int) -> None:
        self._migrations = schema.MIGRATIONS[version - 1 :]
        self._shared: dict[str, int] = {}

    def decode(self, node: Any, slot: Slot, where: str, sizes: dict[str, int]) -> Any:
        """The value at `where`. `sizes` are those already met in the object that holds it."""
        hint = slot.present
        if node is None and hint is not slot.hint:
            return None
        if hint == Array:
            require(isinstance(node, np.ndarray), f"{where} is not an array")
            self._match(node.shape, slot.shape, where, sizes)
            _check_numbers(node, slot.numbers, where)
            return node
        if hint in (bool, int, float, str):
            require(type(node) is hint, f"{where} is not of type {hint.__name__}")
            if hint is float or (hint is int and slot.numbers != "any"):
                _check_numbers(np.array(node), "int" if hint is int else slot.numbers, where)
            return node
        if (container := get_origin(hint)) is None:
            return self._object(node, hint, where)
        require(type(node) is (dict if container is dict else list), f"{where} is of another type")
        items, keys = slot.items(len(node)), node if container is dict else range(len(node))
        require(len(items) == len(node), f"{where} does not have {len(items)} items")
        self._match((len(node),), slot.shape[:1] or ("*",), where, sizes)
        values = {
            key: self.decode(node[key], item, f"{where}[{key!r:.40}]", sizes)
            for key, item in zip(keys, items, strict=True)
        }
        return values if container is dict else tuple(values.values())

    def _object(self, node: Any, base: type, where: str) -> Any:
        named = isinstance(node, dict) and isinstance(node.get("@class"), str)
        require(named, f"{where} is not an object")
        for step in self._migrations:
            try:
                node = step.get(node["@class"], dict)(node)
            except (LookupError, TypeError, AttributeError) as error:
                raise ValueError(f"{where} cannot be brought up to date: {error!r}") from None
        name = node["@class"]
        known = name in schema.CLASSES and issubclass(schema.CLASSES[name][0], base)
        require(known, f"{where} is a {name!r:.40}, which is no kind of {base.__name__}")
        fields, sizes = slots(name), dict[str, int]()
        node = schema.ADDED.get(name, {}) | node
        require({*node} == {"@class", *fields}, f"{where} does not have the fields {list(fields)}")
        values = {k: self.decode(node[k], s, f"{where}.{k}", sizes) for k, s in fields.items()}
        check_object(built := schema.CLASSES[name][0](**values), where)
        return built

    def _match(
        self, actual: tuple[int, ...], shape: tuple[str, ...], where: str, sizes: dict[str, int]
    ) -> None:
        if shape[-1:] == ("...",):
            shape = shape[:-1] + ("*",) * (len(actual) - len(shape) + 1)
        require(len(actual) == len(shape), f"{where} has {len(actual)} axes, not {len(shape)}")
        for size, word in zip(actual, shape, strict=True):
            if word != "*":
                known = self._shared if word in schema.SHARED_SIZES else sizes
                wanted = int(word) if word.isdigit() else known.setdefault(word, size)
                require(size == wanted, f"{where} has a size of {size} where {wanted} belongs")


def _check_numbers(array: Array, numbers: str, where: str) -> None:
    require(array.dtype.kind in _KINDS[numbers], f"{where} holds the wrong kind of number")
    if numbers in ("finite", "extended"):
        bad = np.isnan(array) if numbers == "extended" else ~np.isfinite(array)
        require(not bad.any(), f"{where} holds NaN or infinity")


def save(fit: Fit, path: PathLike) -> None:
    """Write a fit, after making sure that it could be read back."""
    version, tree = len(schema.MIGRATIONS) + 1, _encode(fit, Slot(Fit))
    _Decoder(version).decode(tree, Slot(Fit), "fit", {})
    storage.write(path, version, tree)


def load(path: PathLike) -> Any:
    """Open a fit that `save` wrote, in this release or an earlier one.

    No code in the file is run, and everything in it is checked, so it need not be trusted.

    Parameters
    ----------
    path : str or os.PathLike

    Returns
    -------
    Fit
        Of the class that was saved. It gives the same answers.

    Raises
    ------
    ValueError
        If the file is damaged, is not a saved fit, or is from a newer release.

    Examples
    --------
    >>> import tempfile
    >>> fit = hs.fit_density(np.random.default_rng(0).normal(size=200), rng=0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.save(f"{folder}/normal.hscale")
    ...     loaded = hs.load(f"{folder}/normal.hscale")
    >>> print(loaded.density.mean(0) == fit.density.mean(0))
    True
    """
    try:
        version, tree = storage.read(path, len(schema.MIGRATIONS) + 1)
        return _Decoder(version).decode(tree, Slot(Fit), "fit", {})
    except ValueError as error:
        cause = error if isinstance(error, FormatError) else f"it is damaged: {error}"
        raise FormatError(f"path {os.fspath(path)!r} cannot be loaded: {cause}") from None
