"""Defaults follow the container, whose limits are read here from made-up files."""

import os

import pytest

import mrfast
from mrfast.context import GB, MB
from mrfast.runtime import machine

pytestmark = pytest.mark.local

HOST_CPUS, HOST_MEMORY = 64, 512 * GB


@pytest.fixture
def container(monkeypatch, tmp_path):
    def describe(own_groups, files):
        for name, text in {"own": own_groups, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    for name in ("MRFAST_WORKERS", "MRFAST_MEMORY", "MRFAST_TEMP_DIR"):
        monkeypatch.delenv(name, raising=False)
    host = {"SC_PHYS_PAGES": HOST_MEMORY // 4096, "SC_PAGE_SIZE": 4096}
    monkeypatch.setattr(os, "sysconf", host.get)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(HOST_CPUS), raising=False)
    monkeypatch.setattr(machine, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    return describe


VERSION_1 = {
    "cpu,cpuacct/cpu.cfs_quota_us": 200_000,
    "cpu,cpuacct/cpu.cfs_period_us": 100_000,
    "memory/memory.limit_in_bytes": GB,
}
UNLIMITED_1 = VERSION_1 | {
    "cpu,cpuacct/cpu.cfs_quota_us": -1,
    "memory/memory.limit_in_bytes": 2**63 - 4096,
}


@pytest.mark.parametrize(
    ("own_groups", "files", "workers", "memory"),
    [
        ("0::/", {"cpu.max": "200000 100000", "memory.max": GB}, 2, GB // 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1, HOST_MEMORY // 2),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, HOST_CPUS, HOST_MEMORY // 2),
        ("0::/", {"memory.max": 512 * MB}, 2, 256 * MB),
        ("0::/", {"memory.max": 4 * GB, "memory.high": GB}, 4, GB // 2),
        ("0::/", {"memory.max": GB, "memory.high": "max"}, 4, GB // 2),
        ("0::/pod/app", {"pod/memory.max": GB, "pod/app/memory.max": 4 * GB}, 4, GB // 2),
        ("4:cpu,cpuacct:/docker/1\n3:memory:/docker/1", VERSION_1, 2, GB // 2),
        ("4:cpu,cpuacct:/\n3:memory:/", UNLIMITED_1, HOST_CPUS, HOST_MEMORY // 2),
    ],
)
def test_defaults_follow_the_container(container, own_groups, files, workers, memory):
    container(own_groups, files)
    engine = mrfast.Engine()
    assert (engine.workers, engine.memory) == (workers, memory)


@pytest.mark.parametrize(("kind", "chosen"), [("ext4", True), ("tmpfs", False)])
def test_spills_do_not_default_to_a_ram_disk(container, monkeypatch, tmp_path, kind, chosen):
    container("0::/", {"mounts": f"disk / ext4 rw 0 0\nother {tmp_path} {kind} rw 0 0"})
    monkeypatch.setattr(machine, "MOUNTS", tmp_path / "mounts")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert (mrfast.Engine().temp_dir == str(tmp_path)) == chosen
