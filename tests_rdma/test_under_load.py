"""What the load did to the hardware. Counters are cumulative, so only their rise is judged."""

import pytest

from railcheck import Load, Measurement, Node, Port, Switches, perftest, where_tools_work


@pytest.mark.loads(perftest.WRITE)
def test_error_counters(port: Port, load: Load) -> None:
    """The link did not go down or count errors, PCIe counted few, and few packets had to be sent again."""
    load.expect_no_errors(port)


@pytest.mark.only("infiniband")
@pytest.mark.probe("switch-counters")
@pytest.mark.loads(perftest.WRITE)
def test_switch_counters(switches: Switches) -> None:
    """By ibqueryerrors, no switch port of the rails or of their uplinks went down or counted errors."""
    with where_tools_work(asked=False):
        switches.expect_no_errors()


@pytest.mark.only("gpus")
@pytest.mark.loads(perftest.WRITE)
def test_no_new_xids(node: Node, load: Load) -> None:
    """The kernel logged no hardware error of a GPU or NVSwitch."""
    load.expect_no_new_xids(node)


@pytest.mark.only("gpus")
@pytest.mark.loads(perftest.WRITE)
def test_gpu_pcie_replays(node: Node, load: Load) -> None:
    """The GPUs sent few PCIe packets again, and the links above them counted few errors."""
    load.expect_no_gpu_pcie_errors(node)


@pytest.mark.loads(perftest.GPUDIRECT, gpus_working=True)
def test_gpus_under_gpudirect(node: Node, load: Load) -> None:
    """While the HCAs read their memory, the GPUs' PCIe links ran at full speed, and none was throttled."""
    load.expect_gpus_at_full_speed(node, perftest.GPUDIRECT)


@pytest.mark.measures(perftest.SOAK)
def test_soak(measurement: Measurement) -> None:
    """Even the worst interval of the soak's writes reaches 90% of the port rate."""
    measurement.expect_within_limits()


@pytest.mark.loads(perftest.SOAK)
def test_soak_ber(port: Port, load: Load) -> None:
    """Through the soak, the link stayed sound and the bit error rate that applications see stayed low."""
    load.expect_clean_signal(port)
