"""CPU and memory quotas from cgroup files."""

import pytest

from d2lnotes.runtime import limits


@pytest.fixture
def cgroup_root(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CGROUP_MEMBERSHIP_PATH", tmp_path / "membership")
    monkeypatch.setattr(limits, "CGROUP_ROOT", tmp_path)
    monkeypatch.delenv("CPU_LIMIT", raising=False)
    monkeypatch.delenv("MEM_LIMIT", raising=False)
    return tmp_path


def write_cgroup_files(root, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
        (root / name).with_name("cpu.cfs_period_us").write_text("100000\n")


@pytest.mark.parametrize(
    ("membership", "files", "expected_cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/", {"cpu.max": "250000 100000"}, 2),
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "400000 100000"}, 1),
        ("4:cpu,cpuacct:/a\n0::/", {"cpu,cpuacct/a/cpu.cfs_quota_us": "300000"}, 3),
        ("1:cpu:/docker/unmounted", {"cpu/cpu.cfs_quota_us": "200000"}, 2),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1"}, None),
    ],
)
def test_cpu_quota_is_read_from_cgroups(cgroup_root, membership, files, expected_cores):
    write_cgroup_files(cgroup_root, membership, files)
    assert limits.get_cpu_quota() == expected_cores


@pytest.mark.parametrize(
    ("membership", "files", "expected_bytes"),
    [
        ("0::/", {"memory.max": "max"}, None),
        ("0::/a", {"memory.max": "1000", "a/memory.max": "3000"}, 1000),
        ("2:memory:/", {"memory/memory.limit_in_bytes": "2000"}, 2000),
    ],
)
def test_memory_quota_is_read_from_cgroups(cgroup_root, membership, files, expected_bytes):
    write_cgroup_files(cgroup_root, membership, files)
    assert limits.get_memory_quota() == expected_bytes
