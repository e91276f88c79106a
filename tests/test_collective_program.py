"""The collectives' program as far as that goes without a GPU: its data, and its watch over the ranks."""

import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import time

import pytest
from support.machine import require
from support.pythons import python36

from railcheck.burn.program import collectives, ranks
from railcheck.burn.program.driver import Buffer
from railcheck.burn.program.output import say
from railcheck.burn.script import collective_script
from railcheck.tools import direct

RANKS, PART_BYTES = 5, 32


def words(pattern, size):
    """As the kernel `fill` writes them."""
    for index in range(size // 8):
        word = index + pattern.seed
        for constant in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
            word = word * constant % 2**64
            word ^= word >> 32
        yield struct.pack("Q", word & pattern.random_bits ^ pattern.fixed_bits)


def added(buffers):
    floats = [struct.unpack(f"{len(each) // 4}f", each) for each in buffers]
    return struct.pack(f"{len(floats[0])}f", *map(sum, zip(*floats, strict=True)))


def received(collective, rank, sent):
    own = slice(rank * PART_BYTES, (rank + 1) * PART_BYTES)
    if collective in ("all_reduce", "reduce_scatter"):
        return added(sent)[own if collective == "reduce_scatter" else slice(None)]
    return b"".join(each[own] if collective == "alltoall" else each for each in sent)


@pytest.mark.parametrize("collective", collectives.COLLECTIVES)
def test_each_rank_expects_what_the_collective_gives_and_notices_a_wrong_rank(collective):
    buffers = [Buffer(0, 0), Buffer(0, 0)]
    exchanges = [
        collectives.exchange_of(collective, rank, RANKS, PART_BYTES, buffers) for rank in range(RANKS)
    ]
    sent = [b"".join(words(each.sent_pattern, each.sent.size)) for each in exchanges]
    for rank, exchange in enumerate(exchanges):
        size = exchange.received.size // len(exchange.expected)
        expected = b"".join(word for pattern in exchange.expected for word in words(pattern, size))
        assert received(collective, rank, sent) == expected
        assert received(collective, rank, [sent[1], *sent[1:]]) != expected


def rank(seconds=1.0, then=lambda: None):
    say("joining")
    say("joined")
    then()
    say("row", bytes=8, seconds=seconds, wrong=1)
    say("end")


@pytest.fixture
def watch(capsys):
    def watch(*works):
        children = [ranks.Child(10, work) for work in works]
        try:
            failures = ranks.watch(children, patience_s=1, deadline_s=10)
        finally:
            for child in children:
                child.kill()
        told = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
        return told, [(failure["kind"], failure["gpu"]) for failure in failures]

    return watch


@pytest.mark.filterwarnings("ignore:.*fork")
class TestTheWatch:
    def test_the_slowest_rank_gives_the_time(self, watch):
        told, failures = watch(rank, lambda: rank(3.0))
        assert (told[2], failures) == ({"event": "row", "bytes": 8, "seconds": 3.0, "wrong": 2}, [])

    def test_a_rank_that_is_killed_is_named(self, watch):
        _, failures = watch(
            lambda: rank(then=signal.pause), lambda: rank(then=lambda: os.kill(os.getpid(), 9))
        )
        assert failures == [("died", 1)]

    def test_a_rank_that_never_comes_is_named_and_not_those_that_wait(self, watch):
        _, failures = watch(lambda: (say("joining"), time.sleep(9)), lambda: time.sleep(9))
        assert failures == [("absent", 1)]


@pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="this machine has a driver")
def test_under_the_oldest_python_it_says_that_there_is_no_nccl():
    require(python36(), "no python3.6 on PATH or in pyenv")
    argv = [python36(), *direct.argv("all_reduce", first_bytes=8, last_bytes=8)[1:]]
    done = subprocess.run(argv, input=collective_script(), capture_output=True, text=True)
    assert (done.stderr, direct.parse(done.stdout).first(direct.Stopped).kind) == ("", "lacking")


def test_the_library_of_a_pip_wheel_is_found(tmp_path):
    require(shutil.which("gcc"), "no gcc on PATH")
    folder = tmp_path / ".local/lib/python3.12/site-packages/nvidia/nccl/lib"
    folder.mkdir(parents=True)
    source = """int ncclGetVersion(int *code) { *code = 22703; return 0; }
        int ncclGetUniqueId(char *id) { id[127] = 7; return 0; }
        char *ncclGetErrorString() { return ""; }"""
    subprocess.run(
        ["gcc", "-shared", "-xc", "-", "-o", folder / "libnccl.so.2"], input=source, text=True, check=True
    )
    argv = [sys.executable, *direct.id_argv((), 1)[1:]]
    done = subprocess.run(
        argv, input=collective_script(), capture_output=True, text=True, env={"HOME": tmp_path}
    )
    assert direct.parse_id(done.stdout) == "00" * 127 + "07"
