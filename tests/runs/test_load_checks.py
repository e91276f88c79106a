"""Each check of tests_gpu, tests_rdma and tests_nccl fails on a simulated fault, and says what is wrong."""

import re
from fnmatch import fnmatchcase

from support.rehearsal import write_inventory
from support.runs import run
from support.shared import CHECKOUT

# A fault, and below it the checks that it fails, each with the start of its message.
# All share one run, which is why each fault has a node of its own.
TABLE = """
hca-slow@gpu01/mlx5_0
    test_write[gpu01-gpu02-mlx5_0] | write bandwidth is 19* Gb/s, below the limit of 360 Gb/s
    test_read[gpu01-gpu02-mlx5_0] | read bandwidth is 19* Gb/s, below the limit of 360 Gb/s
    test_gpudirect[gpu01-gpu02-mlx5_0] | GPUDirect bandwidth is 19* Gb/s, below the limit of 360 Gb/s
    test_sweep[gpu01-gpu02-mlx5_0] | read bandwidth at the sweep's largest size is 19*, below the limit of 360
    test_cross_rail[gpu01-mlx5_0-gpu02-mlx5_1] | cross-rail write bandwidth is 19*, below the limit of 360
    test_soak[gpu01-gpu02-mlx5_0] | write bandwidth in the soak's worst interval is 1*, below the limit of 360
    test_write_near_fleet[gpu01-gpu02-mlx5_0] | write bandwidth is 19* (5% below the fleet's median
    test_read_near_fleet[gpu01-gpu02-mlx5_0] | read bandwidth is 19* (5% below the fleet's median
    test_gpudirect_near_fleet[gpu01-gpu02-mlx5_0] | GPUDirect bandwidth is 19* (5% below the fleet's median
    test_pair[gpu01-gpu02] | all_reduce busbw is 4* GB/s, below the limit of 80 GB/s
    test_pair_near_fleet[gpu01-gpu02] | all_reduce busbw is 4* (10% below the fleet's median
    test_ladder[4-nodes-from-gpu01] | all_reduce busbw is 4* GB/s, below the limit of 80 GB/s
    test_cluster[cluster] | all_reduce busbw is 4* GB/s, below the limit of 80 GB/s
    test_site_settings[cluster] | all_reduce busbw with the site's settings is 4*, below the limit of 68 GB/s
    test_all_gather[cluster] | all_gather busbw is 4* GB/s, below the limit of 80 GB/s
    test_reduce_scatter[cluster] | reduce_scatter busbw is 4* GB/s, below the limit of 80 GB/s
    test_alltoall[cluster] | alltoall busbw is 2* GB/s, below the limit of 3* GB/s (60% of
hca-latency@gpu02/mlx5_1:factor=0.08
    test_write_latency[gpu02-gpu03-mlx5_1] | write latency is 2* us, above the limit of 5 us
    test_latency_near_fleet[gpu02-gpu03-mlx5_1] | write latency is 2* us, * (20% above the fleet's median
link-errors@gpu03/mlx5_1:factor=1
    test_error_counters[gpu03-mlx5_1] | the rise of port_rcv_errors under load is *, above the limit of 0
    test_soak_ber[gpu03-mlx5_1] | effective BER after the soak is *e-09, above the limit of 1e-12
pcie-errors@gpu04/gpu1:kind=under-load
    test_gpu_pcie_replays[gpu04] | GPU 1: * counted * PCIe replays under load, above the limit of 100
    test_pcie_replays_under_copies[gpu04] | GPU 1: * counted * PCIe replays under load, above the limit of 100
gpu-xid@gpu05/gpu1:when=load
    test_no_new_xids_under_burn[gpu05] | Xid 48 under load:
    test_no_new_xids[gpu05] | Xid 48 under load:
    test_no_new_xids_under_nccl[gpu05] | Xid 48 under load:
gpu-thermal-throttle@gpu06/gpu1
    test_power_and_cooling[gpu06-gpu1] | it throttles under load: HW Slowdown, HW Thermal Slowdown, at * 91 C
    test_gpus_under_gpudirect[gpu06] | GPU 1 throttles under load: HW Slowdown, HW Thermal Slowdown
    test_gpus_under_nccl[gpu06] | GPU 1 throttles under load: HW Slowdown, HW Thermal Slowdown
nvlink-slow@gpu07
    test_node[gpu07] | all_reduce busbw is 2* GB/s, below the limit of 430 GB/s
    test_node_near_fleet[gpu07] | all_reduce busbw is 2* (10% below the fleet's median
roce-flow-control-off@gpu08/mlx5_1:factor=1
    test_error_counters[gpu08-mlx5_1] | the rise of out_of_sequence under load is *, above the limit of 100
gpu-slow@gpu01/gpu1
    test_bf16_rate[gpu01-gpu1] | sustained BF16 rate is 3* TFLOP/s, below the limit of 586.5 TFLOP/s (85% of
gpu-slow@gpu02/gpu0:after=50,factor=0.88
    test_gpu_soak[gpu02-gpu0] | it fades from * to * TFLOP/s: * intervals are below 90% of the first
gpu-corruption@gpu03/gpu0
    test_products[gpu03-gpu0] | product 1207 has 1 wrong word (bits 0x10000), first in rows 12 to 15
hbm-slow@gpu04/gpu0
    test_hbm_bandwidth[gpu04-gpu0] | HBM bandwidth is 1* GB/s, below the limit of 2550 GB/s
hbm-errors@gpu07/gpu0
    test_memory_patterns[gpu07-gpu0] | pattern 2 has 1 wrong word (bits 0x400), first in byte 0x2a41c0f38
host-copy-slow@gpu08/gpu1
    test_host_to_gpu[gpu08-gpu1] | host to GPU bandwidth is 2* GB/s, below the limit of 37.4 GB/s
    test_gpu_to_host[gpu08-gpu1] | GPU to host bandwidth is 2* GB/s, below the limit of 37.4 GB/s
machine-check@gpu10:when=load
    test_no_new_host_errors[gpu10] | the log of the run has: mce:
mpi-slow@gpu09
    test_mpi_host[gpu09-gpu10] | MPI bandwidth from host memory is 19* Gb/s, below the limit of 320 Gb/s
    test_mpi_gpu[gpu09-gpu10] | MPI bandwidth from GPU memory is 19* Gb/s, below the limit of 320 Gb/s
"""
LINES = TABLE.strip().splitlines()
FAULTS = [line for line in LINES if not line.startswith(" ")]
MESSAGES = dict(line.strip().split(" | ") for line in LINES if line.startswith(" "))
ELSEWHERE = {
    *("test_leaf_load", "test_other_hcas", "test_incast", "test_congestion_control", "test_flow_control"),
    *("test_switch_counters", "test_nvlink_domain"),
}
"""They need other clusters: see test_congestion.py, test_infiniband_switches.py and test_platforms.py."""


def names(ids):
    return {each.partition("[")[0] for each in ids}


def test_each_fault_fails_its_checks(tmp_path):
    inventory = write_inventory(
        tmp_path,
        nodes=10,  # The fewest whose pairs have a fleet's median.
        expect={"gpus": 2},
        rdma={"sweep": True, "cross_rail": True},
        nccl={"bin_dir": "/opt/nccl-tests/build", "osu_bw": "/opt/osu/osu_bw"},
    )
    done = run(inventory, "-m", "not fabric", "--soak=1m", *(f"--fault={fault}" for fault in FAULTS))
    failed = {check["id"].partition("::")[2]: check["message"] for check in done.checks(outcome="failed")}
    said = {check: failed.get(check, "did not fail") for check in MESSAGES}
    assert {check: text for check, text in said.items() if not fnmatchcase(text, f"{MESSAGES[check]}*")} == {}
    assert {check["name"] for check in done.checks()} == names(MESSAGES) | ELSEWHERE


def test_a_fault_trips_every_load_check():
    suites = ("tests_gpu", "tests_rdma", "tests_nccl")
    files = [path for suite in suites for path in (CHECKOUT / suite).rglob("test_*.py")]
    defined = {name for path in files for name in re.findall(r"\bdef (test_\w+)", path.read_text())}
    assert defined == names(MESSAGES) | ELSEWHERE


def test_one_bad_partner_does_not_confirm_a_port(tmp_path):
    inventory = write_inventory(tmp_path, nodes=3, expect={"gpus": 2})
    fault = "--fault=fabric-routing-collision@gpu[01-02]/mlx5_0"
    done = run(inventory, "-k", "test_write and not latency", fault)
    assert [certainty for _, certainty, _ in done.findings] == ["suspected"]
    assert done.bundles == []
