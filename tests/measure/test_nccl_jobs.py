"""Jobs fit the declared hardware, and a healthy cluster passes them in whatever form NCCL logs."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from support import torn_log
from support.rehearsal import rehearse, unmeasured, write_inventory
from support.runs import run

from railcheck.inventory.load import InventoryError, load
from railcheck.judge.benchmark import Groups
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.catalogue.nccl.path import wrong_path
from railcheck.judge.catalogue.nccl.sizes import GIB
from railcheck.judge.catalogue.perftest.commands import time_limit_s
from railcheck.judge.records import Request
from railcheck.tools import nccl_log, perftest

SAMPLES = Path(__file__).parents[1] / "samples" / "nccl"
NCCL = {"bin_dir": "/opt/nccl-tests/build"}
THIN_UPLINKS = {"oversubscription": 2}


def whole_cluster(folder, benchmark, nodes, rails=8, **keys):
    inventory = load(write_inventory(folder, nodes, rails, **keys))
    return BENCHMARKS[benchmark].command(unmeasured(inventory, Request(benchmark, tuple(inventory.nodes))))


def outcomes(done):
    return {check.outcome for check in done.checks} - {"not_applicable"}


def with_output(attempt, **fields):
    node, output = attempt.outputs["job"]
    return replace(attempt, outputs={"job": (node, replace(output, **fields))})


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return rehearse(write_inventory(tmp_path_factory.mktemp("pair"), 2, 8), series=("pair",))


def judged(pair, stderr, **fields):
    attempt = with_output(pair.attempts[0], stderr=stderr, **fields)
    return pair.read(attempt)


@pytest.mark.parametrize("name", ["hpcx-plugin", "spcx-plugin", "gib-plugin", "site-sharp"])
def test_a_plugins_log_is_valid(pair, name):
    assert judged(pair, (SAMPLES / f"{name}.txt").read_text()).value


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        ("gIB", "Nova 2", None),
        (r"(mlx5_\d):1", r"\1_view:1", None),
        (r"mlx5_1:1", "mlx5_10:1", "nccl-hca-unused"),
        (r"NET/IB : Using.*", "NET/Nova : found 8 devices", None),
        (r"NET/IB : Using.*", "NET/OFI Selected Provider is tcp (found 2 nics)", "socket-fallback"),
        (r"Channel .*", "", "benchmark-invalid"),
        (r"(.*\[)send(.*)/GDRDMA", r"\1send\2\n\1receive\2/GDRDMA", None),
        (r"(gpu02.*/)0/GDRDMA", r"\g<0>\n\g<1>5", "nccl-hca-staged"),
    ],
)
def test_only_evidence_refuses_a_result(pair, pattern, replacement, cause):
    text = (SAMPLES / "gib-plugin.txt").read_text()
    text, count = re.subn(pattern, replacement, text)
    result = judged(pair, text.replace("gIB", "Libfabric"))
    assert count
    assert (result.problem and result.problem.cause, result.value is None) == (cause, bool(cause))


def test_the_first_releases_log_cannot_accuse_one_hca(pair):
    text = re.sub(r"(gpu02.*/)0/GDRDMA", r"\g<0>\n\g<1>5", (SAMPLES / "gib-plugin.txt").read_text())
    result = judged(pair, text, argv=("mpirun", "-x", "NCCL_DEBUG_SUBSYS=INIT,NET"))
    assert result.value
    assert "not by HCA" in result.note


def test_an_hca_that_is_declared_far_may_be_staged(tmp_path):
    inventory = load(write_inventory(tmp_path, 2, 8, expect={"gpu_hca_distance": "SYS"}))
    hosts = dict.fromkeys(inventory.nodes, replace(torn_log.HEALTHY, staged_hcas=("mlx5_5:1",)))
    assert wrong_path("", Request("all_reduce", tuple(hosts)), inventory, hosts) is None


def test_healthy_nodes_log_in_several_forms(tmp_path):
    done = rehearse(write_inventory(tmp_path, nodes=8), series=("cluster",))
    hosts = nccl_log.parse(done.attempts[0].outputs["job"][1].stderr).hosts
    assert outcomes(done) == {"passed"}
    assert len({host.network for host in hosts.values()}) == 6


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ("nccl-hca-staged@gpu02/mlx5_1", ("nccl-hca-staged", "configuration", "gpu02 mlx5_1")),
        ("gpus-hidden-from-jobs@gpu02/gpu3", ("gpus-hidden", "setup", "gpu02")),
    ],
)
def test_a_setting_is_one_finding_and_no_hardware(tmp_path, fault, finding):
    done = rehearse(write_inventory(tmp_path), fault, series=("node", "pair", "cluster"))
    assert [(found.cause, found.kind, found.where) for found in done.findings] == [finding]


def test_a_gpu_that_nvidia_smi_lacks_too_is_not_called_hidden(tmp_path):
    job = rehearse(
        write_inventory(tmp_path / "a", 2), "gpus-hidden-from-jobs@gpu02", series=("pair",)
    ).attempts[-1]
    short = rehearse(write_inventory(tmp_path / "b", 2), "gpu-missing@gpu02", series=())
    problem = short.read(job).problem
    assert (problem.cause, [subject.node for subject in problem.at]) == ("gpu-missing", ["gpu02"])


def test_groups_that_all_fall_short_alike_blame_no_part(tmp_path):
    series = ("pair", "ladder", "cluster", "all_gather")
    done = rehearse(write_inventory(tmp_path, 8), "nccl-node-slow@gpu[01-08]:factor=0.78", series=series)
    [finding] = done.findings
    assert (finding.cause, finding.parts, len(finding.checks)) == ("nccl-all-slow", [], len(done.failed))
    assert "295 to 387 GB/s" in finding.evidence[-1]


def test_most_groups_slow_is_not_all(tmp_path):
    done = rehearse(write_inventory(tmp_path, 8), "nccl-node-slow@gpu[01,03,05]", series=("pair",))
    assert done.summary() == [("nccl-node-slow", "confirmed", "gpu[01,03,05]")]


@pytest.mark.parametrize("leaves", [2, 4])
def test_rings_take_turns_on_thin_uplinks(tmp_path, leaves):
    nccl = NCCL | {"osu_bw": "/opt/osu_bw"}
    inventory = write_inventory(tmp_path, 8, leaves=leaves, fabric=THIN_UPLINKS, nccl=nccl)
    done = rehearse(inventory, series=("pair", "ladder", "cluster", "alltoall", "mpi_host"))
    assert (outcomes(done), done.retest_rounds(Groups)) == ({"passed"}, 0)


def test_rings_would_fail_if_they_ran_together(tmp_path, monkeypatch):
    monkeypatch.setattr("railcheck.measure.waves.Waves.split", lambda _, jobs: [jobs])
    done = rehearse(write_inventory(tmp_path, 8, leaves=2, fabric=THIN_UPLINKS), series=("pair",))
    assert "bad" in map(done.judged.grade, done.attempts)


def test_retests_take_turns_too(tmp_path):
    inventory = write_inventory(tmp_path, 8, leaves=2, fabric=THIN_UPLINKS)
    done = rehearse(inventory, "nccl-node-slow@gpu[01-04]:attempts=1", series=("pair",))
    assert (outcomes(done), done.retest_rounds(Groups)) == ({"passed"}, 1)


def test_a_ring_goes_leaf_by_leaf(tmp_path):
    inventory = write_inventory(tmp_path, 8, leaves=2, fabric=THIN_UPLINKS)
    plan = inventory.with_name("cabling.csv")
    plan.write_text(
        re.sub(r"(gpu0(\d).*leaf)\d", lambda row: row[1] + str(int(row[2]) % 2), plan.read_text())
    )
    assert outcomes(rehearse(inventory, series=("cluster",))) == {"passed"}


@pytest.mark.parametrize(
    ("benchmark", "nodes", "keys", "gib", "timeout_s"),
    [
        ("all_reduce", 1, {}, 8, 600),
        ("all_reduce", 2, {}, 4, 600),
        ("alltoall", 8, {}, 16, 600),
        ("alltoall", 8, {"profile": "hgx-a100"}, 8, 600),
        ("alltoall", 8, {"profile": "hgx-a100", "expect": {"gpu_model": "A100-SXM4-80GB"}}, 16, 600),
        ("alltoall", 8, {"rails": 1, "fabric": {"rate_gbps": 100}}, 2, 632),
        ("alltoall", 8, {"rails": 1, "fabric": {"rate_gbps": 100}, "nccl": {"max_bytes": "16G"}}, 16, 4189),
        ("alltoall", 8, {"rails": 1, "fabric": {"rate_gbps": 100}, "nccl": {"timeout_s": 600}}, 2, 600),
    ],
)
def test_size_and_time_follow_from_the_hardware(tmp_path, benchmark, nodes, keys, gib, timeout_s):
    job = whole_cluster(tmp_path, benchmark, nodes, **keys)
    assert (int(job.argv[job.argv.index("-e") + 1]), job.timeout_s) == (gib * GIB, timeout_s)


def test_the_memory_that_was_read_outranks_the_models_least(tmp_path):
    done = rehearse(write_inventory(tmp_path, 8, 8, profile="hgx-a100"), series=("cluster",))
    assert done.judged.result(done.attempts[0]).curve[-1][0] == 16 * GIB


def test_a_long_sweep_gets_the_time_that_it_needs():
    sweep = perftest.Options("ib_read_bw", iterations=1000, queue_pairs=20, all_sizes=True)
    assert [time_limit_s(sweep, rate) for rate in (400, 10)] == [600, 1074]


@pytest.mark.parametrize(
    "keys",
    [
        {"nodes": 8, "rails": 1, "fabric": {"rate_gbps": 100}},
        {"nodes": 2, "profile": "hgx-a100", "nccl": NCCL | {"osu_bw": "/opt/osu_bw"}},
        {"nodes": 2, "fabric": {"rate_gbps": 800}, "nccl": NCCL | {"osu_bw": "/opt/osu_bw"}},
    ],
)
def test_modest_hardware_is_accepted(tmp_path, keys):
    done = run(write_inventory(tmp_path, **keys), "-m", "nccl")
    assert set(done.outcomes.values()) == {"passed", "not_applicable"}, done.output


@pytest.mark.parametrize(("version", "is_given"), [("2.18.5", True), ("2.20.5", True), ("2.21.5", False)])
def test_an_old_nccl_is_given_the_gid(tmp_path, version, is_given):
    done = rehearse(write_inventory(tmp_path, 2, expect={"nccl": version}), series=("pair",))
    assert outcomes(done) == {"passed"}
    assert ("NCCL_IB_GID_INDEX=3" in done.attempts[0].outputs["job"][1].command_line) == is_given


def test_one_node_leaves_out_a_storage_card_that_nccl_cannot_fuse(tmp_path):
    ports = [
        {"hca": "mlx5_9", "port": 1, "link_layer": "infiniband"},
        {"hca": "mlx5_9", "port": 2, "netdev": "eth9"},
    ]
    keys = {"fabric": {"other_hcas": ports}, "expect": {"nccl": "2.24.3"}}
    assert outcomes(rehearse(write_inventory(tmp_path / "a", 1, **keys), series=("node",))) == {"passed"}
    keys["nccl"] = NCCL | {"env": {"NCCL_IB_HCA": "mlx5"}}
    [check, _] = rehearse(write_inventory(tmp_path / "b", 1, **keys), series=("node",)).checks
    assert check.outcome != "passed"


def test_the_service_level_reaches_perftest_and_nccl(tmp_path):
    done = rehearse(write_inventory(tmp_path, 2, fabric={"service_level": 3}), series=("latency", "pair"))
    assert all(" -S 3 " in output.command_line for _, output in done.attempts[0].outputs.values())
    assert "NCCL_IB_SL=3" in done.attempts[-1].outputs["job"][1].command_line
    with pytest.raises(InventoryError, match="service_level: 8 is no Ethernet priority"):
        load(write_inventory(tmp_path, fabric={"service_level": 8}))


def test_a_large_alltoall_relies_on_the_ring(tmp_path):
    healthy = rehearse(write_inventory(tmp_path / "a", 9), series=("alltoall",))
    assert outcomes(healthy) == {"passed"}
    assert [("NCCL INFO" in a.outputs["job"][1].text) for a in healthy.attempts] == [True, False]
    unlimited = write_inventory(tmp_path / "b", 9, limits={"nccl_alltoall_pct": None})
    on_tcp = rehearse(unlimited, "socket-fallback-no-devices@gpu04", series=("alltoall",))
    assert on_tcp.summary() == [("socket-fallback-no-devices", "confirmed", "gpu04")]


@pytest.mark.parametrize(("benchmark", "nodes"), [("all_reduce", 64), ("alltoall", 8)])
def test_a_torn_log_is_read_right_and_would_fit_at_8192_ranks(tmp_path, benchmark, nodes):
    job = whole_cluster(tmp_path, benchmark, nodes)
    text = torn_log.thinned(job, torn_log.pieces(job))
    hosts = nccl_log.parse(text).hosts
    assert {hosts[torn_log.host_name(number)] for number in range(nodes)} == {torn_log.HEALTHY}
    assert len(text) * 1024 / nodes < 12 * 2**20
