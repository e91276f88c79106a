"""Each GPU's memory, and its path to the host's.

A rate is held to 85% of what a healthy GPU of its model reaches, to like GPUs, and to a baseline.
"""

import pytest

from railcheck import Measurement, gpu


@pytest.mark.measures(gpu.PATTERNS)
def test_memory_patterns(measurement: Measurement) -> None:
    """Patterns over at least 95% of the free memory read back right, and the ECC counters stay quiet."""
    measurement.expect_no_fault()


@pytest.mark.measures(gpu.HBM, fleet=True)
def test_hbm_bandwidth(measurement: Measurement) -> None:
    """A copy within the GPU's memory arrives whole, at the rate of its model."""
    measurement.expect_no_fault()
    measurement.expect_within_all_limits()


@pytest.mark.measures(gpu.HOST_TO_GPU, fleet=True)
def test_host_to_gpu(measurement: Measurement) -> None:
    """A copy from pinned memory on the GPU's own NUMA node arrives whole, at the rate of its PCIe link."""
    measurement.expect_no_fault()
    measurement.expect_within_all_limits()


@pytest.mark.measures(gpu.GPU_TO_HOST, fleet=True)
def test_gpu_to_host(measurement: Measurement) -> None:
    """A copy to pinned memory on the GPU's own NUMA node arrives whole, at the rate of its PCIe link."""
    measurement.expect_no_fault()
    measurement.expect_within_all_limits()
