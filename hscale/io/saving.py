"""Fits to and from files, by way of the schema."""

import os
from collections.abc import Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Any, ClassVar, NamedTuple, Union, get_args, get_origin, get_type_hints

import numpy as np

from hscale.checks import Array
from hscale.io import container, schema
from hscale.io.consistency import check_record, require
from hscale.io.container import FormatError, PathLike

VERSION = len(schema.MIGRATIONS) + 1
_KINDS = {"finite": "f", "extended": "f", "int": "i", "bool": "b", "any": "fib"}


class Saved:
    """A result that goes into a file as this `kind` of the schema's FITS."""

    kind: ClassVar[str]

    def save(self, path: PathLike) -> None:
        """Write the fit to exactly this path, for `hscale.load`, replacing any file atomically."""
        codec = _Codec({fit.kind: type(fit) for fit in (self, *getattr(self, "fits", ()))})
        tree = codec.encode(self, Slot(None))
        codec.decode(tree, Slot(None), "fit", {})  # to be sure that it could be read back
        container.write(path, VERSION, tree)


class Slot(NamedTuple):
    """What may be stored in one place, and the attribute that it fills."""

    hint: Any
    shape: tuple[str, ...] = ()
    numbers: str = "finite"
    attribute: str = ""

    @property
    def options(self) -> tuple[Any, ...]:
        """The types that it may have, None's included."""
        union = get_origin(self.hint) in (Union, UnionType)
        return get_args(self.hint) if union else (self.hint,)

    def items(self, count: int) -> list["Slot"]:
        """The slots of the values of a tuple or dict of this length."""
        hints = get_args(self.options[0])
        if get_origin(self.options[0]) is dict:
            hints = hints[1:] * count
        elif hints[-1] is ...:
            hints = hints[:1] * count
        return [Slot(hint, self.shape[1:], self.numbers) for hint in hints]


@cache
def slots(cls: type, fields: str) -> dict[str, Slot]:
    """The fields of one entry of the schema, by their stored names."""
    hints, found = get_type_hints(cls), {}
    for text in fields.split():
        names, shape, numbers = [*text.split(":"), "", ""][:3]
        name, attribute = names.split("=")[0], names.split("=")[-1]
        hint = schema.ANNOTATIONS.get((cls, attribute), hints[attribute])
        sizes = tuple(filter(None, shape.split(",")))
        found[name] = Slot(hint, sizes, numbers or "finite", attribute)
    return found


class _Codec:
    """Turns objects into a tree, and builds them from a tree in which nothing is trusted.

    It follows the annotations, so the tree can choose neither its depth nor any other class.
    """

    def __init__(self, fits: Mapping[str, type]) -> None:
        self._records = schema.RECORDS | {k: (cls, schema.FITS[k]) for k, cls in fits.items()}
        self._shared: dict[str, int] = {}

    def _choices(self, slot: Slot) -> list[str]:
        """The kinds of record that a slot takes. A fit's slot has no hint."""
        if slot.hint is None:
            return list(schema.FITS)
        if issubclass(slot.options[0], Saved):
            return [kind for kind in schema.FITS if kind != "groups"]
        return [k for k, (cls, _) in schema.RECORDS.items() if issubclass(cls, slot.options)]

    def encode(self, value: Any, slot: Slot) -> Any:
        """The tree for a value."""
        hint = slot.options[0]
        if value is None or isinstance(value, np.ndarray):
            return value
        if hint in (bool, int, float, str):
            return hint(value)
        if get_origin(hint) is tuple:
            return list(map(self.encode, value, slot.items(len(value))))
        if get_origin(hint) is dict:
            values = map(self.encode, value.values(), slot.items(len(value)))
            return dict(zip(value, values, strict=True))
        if written_out := schema.WRITTEN_OUT.get(type(value)):
            value = written_out(value)
        kinds = {cls: kind for kind, (cls, _) in self._records.items()}
        if (kind := kinds.get(type(value))) is None:
            raise TypeError(f"a {type(value).__name__} cannot be saved")
        fields = slots(*self._records[kind]).items()
        tree = {name: self.encode(getattr(value, s.attribute), s) for name, s in fields}
        return {"@kind": kind} | tree if self._choices(slot)[1:] else tree

    def decode(self, node: Any, slot: Slot, where: str, sizes: dict[str, int]) -> Any:
        """The value at `where`. `sizes` are those already met in the record that holds it."""
        hint = slot.options[0]
        if node is None and NoneType in slot.options:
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
        if (holder := get_origin(hint)) is None:
            return self._record(node, self._choices(slot), where)
        require(type(node) is (dict if holder is dict else list), f"{where} is of another type")
        items, keys = slot.items(len(node)), node if holder is dict else range(len(node))
        require(len(items) == len(node), f"{where} does not have {len(items)} items")
        self._match((len(node),), slot.shape[:1] or ("*",), where, sizes)
        values = {
            key: self.decode(node[key], item, f"{where}[{key!r:.40}]", sizes)
            for key, item in zip(keys, items, strict=True)
        }
        return values if holder is dict else tuple(values.values())

    def _record(self, node: Any, choices: list[str], where: str) -> Any:
        require(isinstance(node, dict), f"{where} is not a record")
        node = dict(node)
        kind = node.pop("@kind", None) if choices[1:] else choices[0]
        require(isinstance(kind, str) and kind in choices, f"{where} is none of {choices}")
        cls, sizes = self._records[kind][0], dict[str, int]()
        fields = slots(*self._records[kind])
        require({*node} == {*fields}, f"{where} does not have the fields {list(fields)}")
        values = {
            s.attribute: self.decode(node[k], s, f"{where}.{k}", sizes) for k, s in fields.items()
        }
        check_record(kind, built := cls(**values), where)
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


def load(path: PathLike, fits: Mapping[str, type]) -> Any:
    """Read a file of any version into one of these classes, by its kind."""
    try:
        version, tree = container.read(path, VERSION)
        for migrate in schema.MIGRATIONS[version - 1 :]:
            try:
                with np.errstate(all="ignore"):
                    tree = migrate(tree)
            except (
                LookupError,
                TypeError,
                AttributeError,
                ArithmeticError,
                RecursionError,
            ) as error:
                raise ValueError(f"it cannot be brought up to date: {error!r}") from None
        return _Codec(fits).decode(tree, Slot(None), "fit", {})
    except ValueError as error:
        cause = error if isinstance(error, FormatError) else f"it is damaged: {error}"
        raise FormatError(f"path {os.fspath(path)!r} cannot be loaded: {cause}") from None
