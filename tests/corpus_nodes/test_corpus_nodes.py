"""`discover` and `run` on whole nodes made of real output. `server.py` lists each edit of it.

Then each input in ../shared/review/inputs that a run reads takes the place of a tool's answer.
"""

import re
from collections import Counter

import pytest
from corpus_nodes import server
from corpus_nodes.cluster import CorpusCluster
from support.shared import shared_file

from railcheck.inventory.load import load

BOTH = ("node1", "node2")
SMI, NVLINK = "nvidia-smi -q", "nvidia-smi nvlink -s"
MLXLINK = "mlxlink 0000:4d:00.0"  # Of mlx5_4.


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with CorpusCluster(tmp_path_factory.mktemp("corpus") / "cluster") as cluster:
        cluster.boot()
        yield cluster


@pytest.fixture(scope="module")
def site(cluster):
    return cluster.discover("site")


def review_input(name):
    return shared_file(f"review/inputs/{name}").read_text()


def gpu_report(name, *, own_versions=False):
    """With these GPUs' addresses and versions, and the replay counter that the input leaves out."""
    buses = iter(server.gpu_buses())
    counter = "\n    PCI\n        Replays Since Reset : 0\n        Replay Number Rollovers : 0"
    text = server.edited(review_input(name), r"^GPU 0\S+$", lambda _: f"GPU {next(buses)}{counter}")
    versions = {"Driver": server.DRIVER, "CUDA": "12.2", "VBIOS": "96.00.74.00.0D"}
    for what, version in () if own_versions else versions.items():
        text = server.edited(text, rf"({what} Version +: )\d.*", rf"\g<1>{version}")
    return text


def nccl_log(name):
    """The first host's lines, with these HCAs' names. The table stays the corpus's."""
    lines = re.findall(r"(?m)^(\w+)(:\d+:\d+ .*\n)", review_input(name))
    log = "".join(f"HOST{rest}" for host, rest in lines if host == lines[0][0])
    return re.sub(r"\[(\d)\]mlx5_\d", lambda device: f"[{device[1]}]{server.RAILS[int(device[1])]}", log)


def kernel_log(name):
    """With an address that is GPU 1's here, and a time before the end of these nodes' uptime."""
    return review_input(name).replace("0000:1b:00", "0000:3b:00").replace("[9000000.", "[190000.")


def as_of_these_nodes(name, command):
    return {SMI: gpu_report, "dmesg": kernel_log, "nccl-log": nccl_log}.get(command, review_input)(name)


def expect_accepted(run):
    assert (run.exit_code, run.results["verdict"], run.findings) == (0, "accepted", []), run.output


def failed(run):
    return {check["id"].partition("::")[2] for check in run.checks(outcome="failed")}


def test_the_draft_is_that_of_an_hgx_h100(site):
    inventory = load(site)
    rails = inventory.nodes["node2"].rails
    assert inventory.document.profile == "hgx-h100"
    assert [(port.hca, port.gpus) for port in rails] == [(hca, (n,)) for n, hca in enumerate(server.RAILS)]
    assert {(port.link_layer, port.rate_gbps, port.pcie.gen) for port in rails} == {("infiniband", 400, 5)}
    assert all("IBLEAF" in port.cable.switch for port in rails)
    assert inventory.document.nccl.bin_dir == "/opt/nccl-tests/build"
    remarks = site.read_text().partition("To settle:")[2].partition("\n\n")[0]
    assert re.findall(r"#   (\w.{30})", remarks) == ["The leaves have 16 to 18 uplink"]


def test_the_unedited_draft_is_accepted_whole(cluster, site):
    run = cluster.run(site)
    expect_accepted(run)
    assert [run.results[key] for key in ("simulated", "partial", "out_of_scope")] == [False, False, []]
    passed = Counter(check["name"] for check in run.checks(outcome="passed"))
    for of_each_port in (
        "test_pcie_errors",
        "test_link_quality",
        "test_infiniband_cabling",
        "test_gpudirect",
    ):
        assert passed[of_each_port] == 16
    assert {"test_acs", "test_xid", "test_switch_links", "test_node", "test_pair"} <= set(passed)


def test_the_captures_own_power_brake_is_a_fault(cluster, site):
    with cluster.planted({SMI: server.corpus("nvidia-smi-query/q-535-8x-h100.txt")}):
        run = cluster.run(site, "-m", "fabric")
    assert failed(run) == {"test_slowdown[node2]"}, run.output


FAULTS = {
    "smi-recovery-action-a.txt": (SMI, "test_gpu_recovery", "gpu-needs-reset", "node2 GPU 6"),
    "smi-requires-reset-a.txt": (SMI, "test_gpu_recovery", "gpu-needs-reset", "node2 GPU 3"),
    "smi-fabric-health-a.txt": (SMI, "test_fabric_state", "fabric-state-bad", "node2 GPU 1"),
    "smi-memory-repair-a.txt": (SMI, "test_row_remap", "hbm-row-remap", "node2 GPU 0"),
    "gpu-needs-reset.txt": (SMI, "test_row_remap", "hbm-row-remap", "node2"),
    "dmesg-reset-required-a.txt": ("dmesg", "test_xid", "gpu-xid", "node2"),
    "gpu-xids.txt": ("dmesg", "test_xid", "gpu-xid", "node2 GPU 1"),
    "mlxlink-bad-signal-a.json": (MLXLINK, "test_link_quality", "link-errors", "node2 mlx5_4"),
    "mlxlink-ndr-symbol-errors.json": (MLXLINK, "test_link_quality", "link-errors", "node2 mlx5_4"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_faulty_input_names_its_part(cluster, site, name):
    command, check, cause, where = FAULTS[name]
    with cluster.planted({command: as_of_these_nodes(name, command)}):
        run = cluster.run(site, "-m", "fabric")
    assert [each["name"] for each in run.checks(outcome="failed")] == [check], run.output
    assert run.findings == [(cause, "confirmed", where)], run.output
    assert [name for name, own in run.results["node_verdicts"].items() if own["verdict"] == "rejected"] == [
        "node2"
    ]


@pytest.mark.parametrize("nvlinks", ["smi-mig-enabled-a.nvlink.txt", "gpu-mig.txt"])
def test_mig_is_a_setting(cluster, site, nvlinks):
    with cluster.planted({SMI: gpu_report("smi-mig-enabled-a.txt"), NVLINK: review_input(nvlinks)}):
        run = cluster.run(site, "-k", "test_gpus and fabric")
    assert failed(run) == {"test_gpu_modes[node2]"}, run.output
    (finding,) = run.results["findings"]
    assert (finding["cause"], finding["kind"], finding["bundles"]) == ("mig-enabled", "configuration", [])
    assert "-mig 0" in run.output


@pytest.mark.parametrize("name", ["dcgmi-skipped-a.json", "gpu-dcgm-skips.txt"])
def test_a_skipped_diagnostic_is_no_pass(cluster, site, name):
    with_dcgm = site.with_name("dcgm.yaml")
    with_dcgm.write_text(site.read_text() + "dcgm_level: 3\n")
    with cluster.planted({"dcgmi": review_input(name)}, BOTH):
        run = cluster.run(with_dcgm, "-k", "test_dcgm")
    assert {(check["outcome"], check["cause"]) for check in run.checks()} == {("not_checked", "dcgm-skipped")}
    assert run.results["verdict"] == "incomplete"


def test_a_fallback_to_sockets_names_its_cause(cluster, site):
    with cluster.planted({"nccl-log": nccl_log("gpu-pod-vfs.txt")}, BOTH):
        run = cluster.run(site, "-k", "test_pair and not fleet")
    assert failed(run) == {"test_pair[node1-node2]"}, run.output
    assert [cause for cause, _, _ in run.findings] == ["socket-fallback-no-devices"]


@pytest.mark.parametrize(
    ("name", "command", "check"),
    [
        ("gpu-nvlink-sleep.txt", NVLINK, "test_nvlinks"),
        ("mlxlink-ndr-corrected-by-retransmission.json", MLXLINK, "test_link_quality"),
        ("mlxlink-one-optical-lane.json", MLXLINK, "test_link_quality"),
        ("nccl-plugin-name-a.txt", "nccl-log", "test_pair"),
        ("nccl-data-direct-a.txt", "nccl-log", "test_pair"),
        ("nccl-rail-plane-a.txt", "nccl-log", "test_pair"),
        ("gpu-hpcx-plugin.txt", "nccl-log", "test_pair"),
        ("gpu-spcx-plugin.txt", "nccl-log", "test_pair"),
        ("gpu-gib-plugin.txt", "nccl-log", "test_pair"),
        ("gpu-data-direct.txt", "nccl-log", "test_pair"),
        ("gpu-site-sharp.txt", "nccl-log", "test_site_settings"),
    ],
)
def test_a_healthy_input_passes(cluster, site, name, command, check):
    with cluster.planted({command: as_of_these_nodes(name, command)}, BOTH):
        expect_accepted(cluster.run(site, "-k", check))


@pytest.mark.parametrize("name", ["smi-610-version-a.txt", "gpu-driver-610.txt"])
def test_the_newest_drivers_versions_are_drafted_and_accepted(cluster, name):
    with cluster.planted({SMI: gpu_report(name, own_versions=True)}, BOTH):
        inventory = cluster.discover(name)
        run = cluster.run(inventory, "-k", "test_version or test_gpus and fabric")
    assert load(inventory).document.expect.cuda == "13.3"
    expect_accepted(run)
