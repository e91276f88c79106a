"""All GPUs of a node multiply BF16 matrices at once, at their power limit."""

import pytest

from railcheck import Load, Measurement, Node, gpu, where_tools_work


@pytest.mark.measures(gpu.BURN, fleet=True)
def test_bf16_rate(measurement: Measurement) -> None:
    """After the warm-up, the GPU holds 85% of its model's healthy rate, and keeps up with like GPUs."""
    measurement.expect_within_all_limits()


@pytest.mark.measures(gpu.BURN, fleet=True)
def test_products(measurement: Measurement) -> None:
    """Every product equals the first, bit for bit, and that of like GPUs. The ECC counters stay quiet."""
    measurement.expect_no_fault("gpu-corruption", "hbm-errors")


@pytest.mark.measures(gpu.BURN)
def test_power_and_cooling(measurement: Measurement) -> None:
    """The GPU has its whole power limit, does not throttle for heat, and stays at or below 90 C."""
    measurement.expect_no_fault("gpu-power-capped", "gpu-thermal-throttle", "gpu-too-hot")


@pytest.mark.loads(gpu.BURN)
def test_no_new_xids_under_burn(node: Node, load: Load) -> None:
    """The kernel logged no hardware error of a GPU or NVSwitch."""
    with where_tools_work(asked=node.inventory.document.gpu.required):
        load.expect_no_new_xids(node)


@pytest.mark.loads(gpu.BURN)
def test_no_new_host_errors(node: Node, load: Load) -> None:
    """The kernel logged no machine check, uncorrected memory error, HCA health report or NVMe reset."""
    load.expect_no_new_host_errors(node)


@pytest.mark.loads(gpu.HOST_TO_GPU)
def test_pcie_replays_under_copies(node: Node, load: Load) -> None:
    """The GPUs sent few PCIe packets again, and the links above them counted few errors."""
    load.expect_no_gpu_pcie_errors(node)


@pytest.mark.measures(gpu.SOAK)
def test_gpu_soak(measurement: Measurement) -> None:
    """Beside the network's soak the burn shows no fault, and no interval is slow or 10% below the first."""
    measurement.expect_no_fault()
    measurement.expect_within_limits()
