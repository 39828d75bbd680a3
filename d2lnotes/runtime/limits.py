"""This process's CPU and memory quotas on a shared machine, which torch does not detect."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

CGROUP_MEMBERSHIP_PATH = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")


def get_cpu_quota() -> int | None:
    """Return the cores that JupyterHub's CPU_LIMIT and Linux cgroups allow; None if unlimited."""
    core_limits = []
    if os.environ.get("CPU_LIMIT"):
        core_limits.append(float(os.environ["CPU_LIMIT"]))
    for directory in _iterate_cgroup_directories():
        v2_fields = _read_fields(directory, "cpu.max")
        v1_fields = _read_fields(directory, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        match v2_fields or v1_fields:
            case [quota, period] if quota.isdigit():  # "max" and "-1" mean unlimited
                core_limits.append(int(quota) / int(period))
    if not core_limits:
        return None
    # Round down: threads that exceed the quota are all throttled until the next period.
    return max(1, math.floor(min(core_limits)))


def get_memory_quota() -> int | None:
    """Return the bytes that JupyterHub's MEM_LIMIT and Linux cgroups allow; None if unlimited."""
    limit_strings = [os.environ.get("MEM_LIMIT", "")]
    for directory in _iterate_cgroup_directories():
        limit_strings += _read_fields(directory, "memory.max", "memory.limit_in_bytes")
    return min(
        (int(limit_string) for limit_string in limit_strings if limit_string.isdigit()),
        default=None,
    )


def _iterate_cgroup_directories() -> Iterator[Path]:
    """Yield the directory of each cgroup of this process, and of each ancestor."""
    if not CGROUP_MEMBERSHIP_PATH.exists():
        return
    for line in CGROUP_MEMBERSHIP_PATH.read_text(encoding="utf-8").splitlines():
        _, controllers, cgroup = line.split(":", 2)
        for ancestor in (Path(cgroup), *Path(cgroup).parents):
            yield CGROUP_ROOT / controllers / ancestor.relative_to("/")


def _read_fields(directory: Path, *file_names: str) -> list[str]:
    """Return the whitespace-separated fields of the readable `file_names` in `directory`."""
    fields = []
    for file_name in file_names:
        path = directory / file_name
        if os.access(path, os.R_OK):
            fields += path.read_text(encoding="ascii").split()
    return fields
