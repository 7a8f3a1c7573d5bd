"""Which command is ended near a container's limit, with the kernel's figures as plain files."""

import importlib
from types import SimpleNamespace

import pytest

from support import ROOT


@pytest.fixture
def watch(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "runner/launcher/src/main/python")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    memory = importlib.import_module("slotrun_launcher.memory")
    read, much_swap = memory.kernel.read_file, b"SwapFree: 9999999 kB\n"
    monkeypatch.setattr(memory.kernel, "read_file", lambda path: much_swap if path == "/proc/meminfo" else read(path))
    (tmp_path / "memory.stat").touch()

    def start(version, **sizes):
        """Gives a function that looks once at those figures, all in MiB, and names who was ended so far."""
        due, ended = [], {}
        loop = SimpleNamespace(later=lambda _, check: due.append(check))
        watching = memory.MemoryWatch(loop, memory.Account(str(tmp_path), version))
        commands = {
            name: memory.Watched(lambda size=size: size << 20, lambda why, name=name: ended.update({name: why}))
            for name, size in sizes.items()
        }
        for command in commands.values():
            watching.add(command)

        def look(figures):
            for name, size in figures.items():
                (tmp_path / f"memory.{name}").write_text(str(size << 20))
            due.pop()()
            for name in ended:
                watching.remove(commands[name])
            return list(ended)

        return look

    return start


def on_v1(used, swap=0, kernels=0):
    figures = {"limit_in_bytes": 1000, "usage_in_bytes": used, "kmem.usage_in_bytes": kernels}
    return figures | {"memsw.limit_in_bytes": 1000 + swap, "memsw.usage_in_bytes": used}


def on_v2(used, swap=0):
    return {"max": 1000, "current": used, "swap.max": swap, "swap.current": 0}


@pytest.mark.parametrize(("version", "figures"), [(1, on_v1), (2, on_v2)])
def test_neighbours_that_can_be_swapped_out_cost_no_command_its_life(watch, version, figures):
    assert watch(version, small=20)(figures(995, swap=1000)) == []
    assert watch(version, small=20)(figures(995)) == ["small"]
    assert watch(version, small=20, hungry=800)(figures(995, swap=1000)) == ["hungry"]


def test_the_kernels_caches_of_names_cost_no_command_its_life(watch):
    assert watch(1, small=20)(on_v1(995, kernels=600)) == []


def test_no_second_command_is_ended_for_what_the_first_has_yet_to_free(watch):
    look = watch(2, hungry=500, modest=250)
    assert [look(on_v2(used)) for used in (800, 800, 950)] == [["hungry"], ["hungry"], ["hungry", "modest"]]
