"""A PCIe link is accepted only on a counter that can count."""

from dataclasses import replace

import pytest
from support.node_samples import corpus
from support.static_suite import edit, roce, run

from railcheck.judge.facts import keys, reads
from railcheck.tools import lspci

OF_HCA, OF_GPUS = "test_pcie_errors[gpu02-mlx5_0]", "test_gpu_pcie_errors[gpu02]"
BLIND = [f"aer-blind@gpu02:how={how}" for how in ("masked", "unreported", "absent")]


def without_own_counters(records):
    outputs = records["gpu02"].outputs
    for key in [key for key in outputs if key.startswith(keys.mlxlink_pcie(""))]:
        outputs[key] = replace(outputs[key], stdout="-E- Not supported\n", exit_code=1)
    edit(records, "gpu02", reads.NVIDIA_SMI.key, "Replays Since Reset", "Something Else")


@pytest.mark.parametrize("blind", BLIND)
def test_a_server_without_aer_is_accepted_on_the_devices_own_counters(blind):
    result = run(roce(2), blind)
    assert (result.failed, result.unchecked) == ({}, {})
    for check in (OF_HCA, OF_GPUS):
        assert "by the device's own counters" in result.results[check].trail.notes[0]


@pytest.mark.parametrize("blind", BLIND)
@pytest.mark.parametrize(
    ("part", "check", "words"),
    [
        ("mlx5_0", OF_HCA, "48211 PCIe errors (mlxlink's CRC Error tlp), above the limit of 100"),
        ("gpu1", OF_GPUS, "PCIe replays, above the limit of 1000"),
    ],
)
def test_they_show_what_aer_does_not(blind, part, check, words):
    failed = run(roce(2), blind, f"pcie-errors@gpu02/{part}").failed
    assert list(failed) == [check]
    assert failed[check][1].endswith(words)


@pytest.mark.parametrize("blind", BLIND)
def test_with_neither_source_nothing_is_checked(blind):
    result = run(roce(2), blind, records=without_own_counters)
    assert (result.outcome(OF_HCA), result.outcome(OF_GPUS)) == ("not_checked", "not_checked")


def test_aer_that_counts_is_enough():
    result = run(roce(2), records=without_own_counters)
    assert (result.outcome(OF_HCA), result.outcome(OF_GPUS)) == ("passed", "passed")


@pytest.mark.parametrize(
    ("fault", "why"),
    [("tool-missing@gpu02:tool=lspci", "lspci is not installed"), ("sudo-missing@gpu02", "lspci needs root")],
)
def test_aer_is_judged_without_lspci_or_root(fault, why):
    results = run(roce(2), fault, records=without_own_counters).results
    for check in (OF_HCA, OF_GPUS):
        assert results[check].outcome == "passed"
        assert results[check].trail.notes[0].endswith(f"whether AER is masked: {why}")
    assert run(roce(2), fault, "pcie-errors@gpu02/mlx5_0").outcome(OF_HCA) == "failed"


def as_the_first_release_read(records):
    outputs = records["gpu02"].outputs
    for key in [key for key in outputs if key.startswith(keys.mlxlink_pcie(""))]:
        del outputs[key]


@pytest.mark.parametrize("blind", BLIND[:2])
def test_an_older_run_is_judged_on_the_kernels_counters_and_says_so(blind):
    result = run(roce(2), blind, records=as_the_first_release_read).results[OF_HCA]
    assert result.outcome == "passed"
    assert result.trail.notes[0].startswith("Only the kernel's counters were judged, as this run's release")


def test_an_older_run_without_any_counter_is_no_pass():
    assert run(roce(2), BLIND[2], records=as_the_first_release_read).outcome(OF_HCA) == "not_checked"


def test_the_replays_of_a_healthy_h100():
    def replay(model):
        model.node("gpu02").gpus[0].replays = 120

    assert run(roce(2), BLIND[0], model=replay).outcome(OF_GPUS) == "passed"


@pytest.mark.parametrize(
    ("fault", "name", "check"),
    [
        ("pcie-errors@gpu02/mlx5_0:kind=fatal", "aer_dev_fatal", OF_HCA),
        ("pcie-errors@gpu02/gpu1:kind=fatal", "aer_dev_fatal", OF_GPUS),
        ("pcie-downtrain@gpu02/mlx5_0", "max_link_speed", "test_pcie_link[gpu02-mlx5_0]"),
        ("gpu-pcie-downtrain@gpu02/gpu1", "max_link_speed", "test_gpu_pcie_link[gpu02]"),
    ],
)
def test_an_unreadable_root_port_hides_no_fault_below_it(fault, name, check):
    def garble(records):
        files = records["gpu02"].files
        files.update({path: "?" for path in files if path.endswith(f":01.0/{name}") and "0a:" in path})

    # A bridge that an HCA shares has its errors judged with that HCA.
    healthy = "passed" if check == OF_GPUS else "not_checked"
    assert run(roce(2), records=garble).outcome(check) == healthy
    assert run(roce(2), fault, records=garble).outcome(check) == "failed"


@pytest.mark.parametrize(
    ("fault", "check"), [("pcie-errors", OF_GPUS), ("gpu-pcie-downtrain", "test_gpu_pcie_link[gpu02]")]
)
def test_a_gpu_is_judged_beside_a_lost_one(fault, check):
    lost = "gpu-off-bus@gpu02/gpu0"
    assert run(roce(2), lost).unchecked[check] == "gpu-off-bus"
    assert run(roce(2), lost, f"{fault}@gpu02/gpu1").failed[check][0] == fault


def test_what_real_servers_mask():
    dell = lspci.parse(corpus("lspci/h100-one-switch-subtree.txt"))
    assert dell["0000:15:01.0"].reports_errors is False
    assert {device.masked_errors for device in dell.values()} == {("RxErr", "BadTLP", "BadDLLP"), None}
    assert lspci.parse(corpus("lspci/esc8000a-connectx7.txt"))["0000:21:00.0"].masked_errors == ()


@pytest.mark.parametrize("control", ["CorrErr- NonFatalErr+", "Report errors: Correctable- Non-Fatal+"])
def test_a_device_that_sends_no_corrected_error_masks_them_all(control):
    text = f"0000:21:00.0 Ethernet\n\t\tDevCtl:\t{control}\n\t\tCEMsk:\tRxErr- BadTLP- BadDLLP- Rollover-\n\n"
    assert lspci.parse(text)["0000:21:00.0"].masked_errors == ("RxErr", "BadTLP", "BadDLLP")


@pytest.mark.parametrize(
    ("bits", "redirects"),
    [
        ("SrcValid+ TransBlk- ReqRedir- CmpltRedir- UpstreamFwd+ EgressCtrl-", False),
        ("SrcValid- TransBlk- ReqRedir+ CmpltRedir- UpstreamFwd- EgressCtrl-", True),
        ("SrcValid- TransBlk- ReqRedir- CmpltRedir+ UpstreamFwd- EgressCtrl-", True),
        ("SrcValid- TransBlk- ReqRedir- CmpltRedir- UpstreamFwd- EgressCtrl+", True),
    ],
)
def test_which_acs_bits_redirect(bits, redirects):
    assert (
        lspci.parse(f"0000:17:00.0 PCI bridge\n\t\tACSCtl:\t{bits}\n\n")["0000:17:00.0"].acs_redirects
        is redirects
    )


def test_a_sites_check_can_read_the_aer_counts_of_a_port():
    port = run(roce(2), "pcie-errors@gpu02/mlx5_1:count=500").fleet.node("gpu02").port("mlx5_1")
    assert sum(each.correctable for each in port.pcie.errors.values()) == 500
