"""NCCL's version, where pip installed it and the file's name has none."""

import subprocess

import pytest
from support.static_suite import gather, judge, roce

from railcheck.judge.facts import Fleet, reads
from railcheck.measure.facts import second_batch
from railcheck.remote.protocol import Output
from railcheck.simulator.cluster import SimulatedCluster

FORMAT_STRING = b"\x7fELF\0NCCL version %d.%d.%d\0\xff\n"
CHECK = "test_version[gpu01-nccl]"


def judged(folder, content, *, in_loader_cache):
    """A simulated node, whose NCCL is a real file that the real grep reads."""
    library = folder / "libnccl.so.2"
    library.write_bytes(content)
    nccl = {} if in_loader_cache else {"library_path": [str(folder)]}
    inventory = roce(1, expect={"nccl": "2.28.9"}, nccl=nccl)
    records = gather(SimulatedCluster(inventory), inventory)
    record = records["gpu01"]
    if in_loader_cache:
        listing = f"1 libs found in cache\n\tlibnccl.so.2 (libc6,x86-64) => {library}\n"
        record.outputs[reads.LIBRARIES.key] = Output(("ldconfig",), 0, listing)
    else:
        record.links[str(library)] = str(library)

    argv = second_batch(Fleet(inventory, records).node("gpu01")).run["nccl-banner"].argv
    done = subprocess.run(argv, capture_output=True, text=True)
    record.outputs["nccl-banner"] = Output(argv, done.returncode, done.stdout)
    record.links[str(library)] = str(library)
    return judge(inventory, records)


@pytest.mark.parametrize("in_loader_cache", [False, True])
@pytest.mark.parametrize(("version", "outcome"), [(b"2.28.9", "passed"), (b"2.27.3", "failed")])
def test_the_version_is_read_from_the_library(tmp_path, in_loader_cache, version, outcome):
    content = FORMAT_STRING + b"\0NCCL version " + version + b"+cuda13.0\0"
    assert judged(tmp_path, content, in_loader_cache=in_loader_cache).outcome(CHECK) == outcome


def test_a_library_without_a_version_is_not_checked(tmp_path):
    error = judged(tmp_path, FORMAT_STRING, in_loader_cache=False).errors("not_checked")[CHECK]
    assert "neither the name nor the content" in str(error)
