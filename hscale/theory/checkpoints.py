"""A study's finished repeats on disk: a line of JSON for the study, and then one for each."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

Record = dict[str, float]
Key = tuple[int, int]  # the size's position, and the repeat
Place = str | os.PathLike[str] | None

_FORMAT = "hscale study 1"


def digest(*arrays: Any) -> str:
    """A fingerprint of numbers, which the last bits of a platform's arithmetic leave alone."""
    mantissas, exponents = np.frexp(np.concatenate([np.ravel(a) for a in arrays], dtype=float))
    rounded = np.ldexp(mantissas.round(4), exponents)
    rounded[np.abs(rounded) <= 1e-12 * np.abs(rounded).max()] = 0
    return hashlib.sha256(rounded.tobytes()).hexdigest()[:12]


class Checkpoint:
    """Records are only ever appended, so an interruption costs at most the line being written.

    `settings` describes the experiment at each size. Without an `entropy`, the file's is taken.

    Attributes
    ----------
    entropy : int
    saved : dict
    """

    def __init__(
        self, path: Place, settings: list[dict[str, str]], entropy: int, seeded: bool
    ) -> None:
        self.entropy, self._settings = entropy, settings
        self.saved: dict[Key, Record] = {}
        self._described: set[int] = set()
        if path is not None and not isinstance(path, str | os.PathLike):
            raise TypeError(f"checkpoint must be a path, not {type(path).__name__}")
        self._path = None if path is None else Path(path)
        if self._path is None:
            return
        content = self._path.read_bytes() if self._path.exists() else b""
        header = json.dumps({"format": _FORMAT, "entropy": entropy})
        start = header[: header.index(",")].encode()
        if not start.startswith(content[: len(start)]):
            raise ValueError(
                f"checkpoint {str(path)!r} is not a study's file, so it was left alone"
            )
        *lines, unfinished = content.split(b"\n")
        if lines:
            self._read(lines, seeded)
        with self._path.open("ab") as file:
            file.truncate(len(content) - len(unfinished))
        if not lines:
            self._append(header)

    def _read(self, lines: list[bytes], seeded: bool) -> None:
        where = f"checkpoint {str(self._path)!r}"
        try:
            header, *entries = map(json.loads, lines)
            entropy = int(header["entropy"])
            settings = {e["row"]: dict(e["setting"]) for e in entries if "setting" in e}
            self.saved = {
                (e["row"], e["repeat"]): e["values"] for e in entries if "setting" not in e
            }
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{where} is damaged: {error}") from None
        if seeded and entropy != self.entropy:
            raise ValueError(f"{where} is of a study with another rng")
        for row, setting in enumerate(self._settings):
            for name, value in setting.items():
                if (old := settings.get(row, setting).get(name)) != value:
                    raise ValueError(
                        f"{where} is of another study: its {name} is {old}, not {value}"
                    )
        self.entropy, self._described = entropy, set(settings)

    def _append(self, line: str) -> None:
        assert self._path is not None
        with self._path.open("a", encoding="ascii", newline="") as file:
            file.write(line + "\n")

    def save(self, key: Key, record: Record) -> None:
        """Add a finished repeat."""
        self.saved[key], (row, repeat) = record, key
        if self._path is not None:
            if row not in self._described:
                self._append(json.dumps({"row": row, "setting": self._settings[row]}))
                self._described.add(row)
            self._append(json.dumps({"row": row, "repeat": repeat, "values": record}))
