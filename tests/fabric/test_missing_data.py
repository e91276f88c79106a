"""What cannot be read is never a pass, and never a failure."""

from dataclasses import replace

import pytest
from support.static_suite import edit, infiniband, judge, roce, run

from railcheck.judge.facts import keys, reads
from railcheck.judge.records import NodeRecord


def names(result, cause):
    assert result.failed == {}
    assert set(result.unchecked.values()) == {cause}
    return {name.partition("[")[0] for name in result.unchecked}


def test_a_dead_node_affects_only_its_own_checks():
    result = run(roce(), "node-unreachable@gpu02")
    names(result, "node-unreachable")
    assert all("gpu02" in name for name in result.unchecked)
    assert [name for name in result.results if "gpu02" in name and result.outcome(name) == "passed"] == []


def test_without_sudo():
    result = run(roce(2), "sudo-missing@gpu02")
    needing_root = {"test_acs", "test_link_mode_after_reboot", "test_link_quality", "test_qos", "test_xid"}
    assert names(result, "sudo-missing") == needing_root
    assert str(result.results["test_acs[gpu02]"].error) == (
        "lspci needs root; allow it through passwordless sudo, or list the check under `out_of_scope`"
    )


def test_the_fabric_is_discovered_from_a_node_that_has_sudo():
    assert (
        run(infiniband(2), "sudo-missing@gpu01").outcome("test_infiniband_cabling[gpu01-mlx5_0]") == "passed"
    )


@pytest.mark.parametrize(
    ("tool", "called", "package", "checks"),
    [
        ("mlxlink", "mlxlink or mstlink", "mstflint or MFT", {"test_link_quality"}),
        ("lldpctl", "lldpd or lldpad", "it", {"test_lldp_neighbour", "test_lldp_cabling"}),
        ("ping", "ping", "iputils-ping", {"test_path_mtu"}),
        ("mpirun", "mpirun", "Open MPI, set `nccl.launcher: direct`", {"test_version"}),
    ],
)
def test_a_missing_tool(tool, called, package, checks):
    result = run(roce(3), f"tool-missing@gpu02:tool={tool}")
    assert names(result, "tool-missing") == checks
    (message,) = {str(error) for error in result.errors("not_checked").values()}
    assert message.startswith(f"{called} is not installed; install {package}")
    assert message.endswith("add its folder under `path`, or list the check under `out_of_scope`")


def test_a_virtual_machine():
    assert names(run(roce(2), "vm-hides-pcie-state@gpu02"), "vm-hides-pcie-state") == {
        *("test_pcie_link", "test_pcie_errors", "test_gpu_pcie_link", "test_gpu_pcie_errors"),
        *("test_acs", "test_iommu", "test_gpu_distance", "test_hca_names"),
    }


def test_a_kernel_log_that_has_wrapped():
    def wrap(records):
        uptime = float(records["gpu02"].files["/proc/uptime"].split()[0])
        key = keys.as_root(reads.DMESG.key)
        records["gpu02"].outputs[key] = replace(
            records["gpu02"].outputs[key], stdout=f"[{uptime - 60:.6f}] audit\n"
        )

    assert names(run(roce(2), records=wrap), "output-unreadable") == {"test_xid"}


def test_a_switch_without_a_name_is_not_a_miscabling():
    def unname(records):
        edit(records, "gpu01", keys.ib_fabric(0), "MF0;leaf0-0:MQM9700/U1", "Quantum-2 Mellanox Technologies")

    assert names(run(infiniband(2), records=unname), "output-unreadable") == {"test_infiniband_cabling"}


def test_dcgm_leaves_busy_gpus_alone():
    attempts = []
    result = run(roce(2, dcgm_level=3), "gpu-busy@gpu02/gpu0", attempts=attempts.extend)
    assert names(result, "node-busy") == {"test_dcgm"}
    assert [attempt.request.nodes for attempt in attempts] == [("gpu01",)]


@pytest.mark.parametrize("inventory", [roce, infiniband])
@pytest.mark.parametrize("text", ["", "garbage\n"])
def test_no_check_that_reads_a_tool_passes_on_nonsense(inventory, text):
    def garble(records):
        outputs = records["gpu02"].outputs
        outputs.update({key: replace(out, stdout=text, stderr="") for key, out in outputs.items()})

    result = run(inventory(3), records=garble)
    assert result.failed == {}
    passed = [each for name, each in result.results.items() if "gpu02" in name and each.outcome == "passed"]
    assert passed
    assert [each.trail.outputs for each in passed if each.trail.outputs] == []


def test_nothing_passes_on_an_empty_record():
    inventory = roce(2)
    result = judge(inventory, {name: NodeRecord() for name in inventory.nodes})
    assert [name for name in result.results if result.outcome(name) == "passed"] == []
