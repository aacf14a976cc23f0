"""The processors and memory that this process may use, which may be less than the machine has."""

import math
import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_PROCESS, _GROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")


def _words(path: Path) -> list[str]:
    """Only Linux has these files, and only some of them."""
    with suppress(OSError):
        return path.read_text().split()
    return []


def _groups(controller: str) -> Iterator[Path]:
    """This process' control groups, of either version, and the groups that contain them."""
    for line in _words(_PROCESS / "cgroup"):
        controllers, _, name = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            yield from (_GROUPS / controllers / part for part in (group, *group.parents))


@cache
def _container_memory() -> float:
    files = [
        g / name for g in _groups("memory") for name in ("memory.max", "memory.limit_in_bytes")
    ]
    return min((int(w) for file in files for w in _words(file) if w.isdigit()), default=math.inf)


@cache
def _container_processors() -> float:
    names = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
    quotas = [[w for name in names for w in _words(group / name)] for group in _groups("cpu")]
    return min((int(q[0]) / int(q[1]) for q in quotas if q and q[0].isdigit()), default=math.inf)


def processors() -> int:
    """The processors that this thread may run on, or a container's quota if that is less."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(allowed or 1, _container_processors()))


def memory_budget() -> tuple[float, str]:
    """The bytes that one request may take, and a phrase for what limits them.

    It is half of the memory, since an array is seldom the only one of its size.
    """
    page = os.sysconf("SC_PAGE_SIZE")
    totals = [
        (page * os.sysconf("SC_PHYS_PAGES"), 0, "this machine's {} of memory"),
        (_container_memory(), 0, "this container's {} of memory"),
    ]
    for kind, field, option in [(resource.RLIMIT_AS, 0, "-v"), (resource.RLIMIT_DATA, 5, "-d")]:
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            used = page * sum(map(int, _words(_PROCESS / "statm")[field : field + 1]))
            totals.append((limit, used, f"the {{}} of memory that ulimit {option} allows"))
    budgets = [
        (
            min(total / 2, total - used),
            "half of " if 2 * used < total else "is left of ",
            total,
            text,
        )
        for total, used, text in totals
    ]
    budget, share, total, text = min(budgets)
    return budget, share + text.format(f"{1e-9 * total:.3g} GB")
