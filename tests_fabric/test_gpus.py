"""The GPUs at rest."""

import pytest

from railcheck import Fleet, Node, expect_equal
from railcheck.judge.static import dcgm, gpu_errors, gpus, nvlinks
from railcheck.judge.static.blame import failing_on

pytestmark = pytest.mark.only("gpus")


def test_gpu_count(node: Node) -> None:
    """Every GPU is on the bus."""
    with failing_on("gpu-missing", "gpu-off-bus"):
        expect_equal("GPU count", len(node.gpus), node.expect.gpus, cause="gpu-missing")


@pytest.mark.only("gpu-model")
def test_gpu_model(node: Node) -> None:
    """Every GPU is the model that was ordered."""
    gpus.expect_model(node, node.expect.gpu_model or "")


def test_gpu_recovery(node: Node) -> None:
    """No GPU asks for a reset or a reboot, or prints errors in place of its values."""
    gpus.expect_no_reset_needed(node)


def test_gpu_modes(node: Node) -> None:
    """No GPU is in MIG mode, or in a compute mode that keeps programs out."""
    gpus.expect_usable_modes(node)


def test_inforom(node: Node) -> None:
    """No GPU's InfoROM, which holds its record of memory errors, is corrupt."""
    gpus.expect_sound_inforom(node)


def test_ecc(node: Node) -> None:
    """No GPU has had an uncorrectable memory error since the driver was loaded."""
    gpus.expect_no_ecc_errors(node)


def test_row_remap(node: Node) -> None:
    """No GPU has memory whose repair failed, is impossible or awaits a reset."""
    gpus.expect_sound_rows(node)


def test_xid(node: Node) -> None:
    """Within `expect.xid_window_hours`, no GPU has logged a hardware error or fallen off the bus."""
    gpu_errors.expect_no_hardware_xids(node)


def test_slowdown(node: Node) -> None:
    """No GPU is holding its clocks down, for heat or for power."""
    gpus.expect_no_slowdown(node)


@pytest.mark.only("nvlinks")
def test_nvlinks(node: Node) -> None:
    """Every GPU has as many active NVLinks as the profile says."""
    nvlinks.expect_nvlinks(node)


def test_nvlink_pattern(node: Node, fleet: Fleet) -> None:
    """The GPUs are linked to each other as on the other nodes of this model."""
    nvlinks.expect_usual_nvlink_pattern(node, fleet)


@pytest.mark.only("nvswitch")
def test_fabric_state(node: Node) -> None:
    """Every GPU has joined the NVSwitch fabric: state Completed, status Success, and full health."""
    gpus.expect_fabric_joined(node)


@pytest.mark.only("dcgm")
@pytest.mark.probe("dcgm")
def test_dcgm(node: Node) -> None:
    """NVIDIA's own diagnostic passes, at the inventory's `dcgm_level`, and skips no test that matters."""
    dcgm.expect_dcgm_to_pass(node)
