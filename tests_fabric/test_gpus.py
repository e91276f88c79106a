"""The GPUs at rest."""

import pytest

from railcheck import Fleet, Node, NotChecked, expect_equal
from railcheck.judge.static import gpus
from railcheck.judge.static.blame import expect_no_gpu, failing_on

pytestmark = pytest.mark.only("gpus")


def test_gpu_count(node: Node) -> None:
    """Every GPU is on the bus."""
    with failing_on("gpu-missing", "gpu-off-bus"):
        expect_equal("GPU count", len(node.gpus), node.expect.gpus, cause="gpu-missing")


@pytest.mark.only("gpu-model")
def test_gpu_model(node: Node) -> None:
    """Every GPU is the model that was ordered."""
    model = node.expect.gpu_model or ""
    odd = [gpu for gpu in node.gpus if not gpus.is_model(gpu.name, model)]
    expect_no_gpu({gpu: f"model is {gpu.name}, expected {model}" for gpu in odd}, cause="gpu-model-wrong")


def test_ecc(node: Node) -> None:
    """No GPU has had an uncorrectable memory error since the driver was loaded."""
    gpus.expect_no_ecc_errors(node)


def test_row_remap(node: Node) -> None:
    """No GPU has a memory row whose remapping failed or awaits a reset."""
    gpus.expect_sound_rows(node)


def test_xid(node: Node) -> None:
    """Within `expect.xid_window_hours`, no GPU has logged a hardware error or fallen off the bus."""
    gpus.expect_no_hardware_xids(node)


def test_slowdown(node: Node) -> None:
    """No GPU's hardware is holding its clocks down, for heat or for power."""
    reasons = {gpu: ", ".join(gpu.status.slowdowns) for gpu in node.gpus if gpu.status.slowdowns}
    expect_no_gpu(reasons, cause="gpu-thermal-throttle")
    if any(gpu.status.slowdowns is None for gpu in node.gpus):
        raise NotChecked("nvidia-smi does not say why the clocks are as they are", cause="output-unreadable")


@pytest.mark.only("nvlinks")
def test_nvlinks(node: Node) -> None:
    """Every GPU has as many active NVLinks as the profile says."""
    gpus.expect_nvlinks(node)


def test_nvlink_pattern(node: Node, fleet: Fleet) -> None:
    """The GPUs are linked to each other as on the other nodes of this model."""
    gpus.expect_usual_nvlink_pattern(node, fleet)


@pytest.mark.only("nvswitch")
def test_fabric_state(node: Node) -> None:
    """Every GPU has joined the NVSwitch fabric: state Completed, and status Success."""
    gpus.expect_fabric_joined(node)


@pytest.mark.only("dcgm")
@pytest.mark.probe("dcgm")
def test_dcgm(node: Node) -> None:
    """NVIDIA's own diagnostic passes, at the inventory's `dcgm_level`."""
    gpus.expect_dcgm_to_pass(node)
