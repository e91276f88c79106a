import pytest

from railcheck import Fleet, Measurement, Node, Output, Port, expect_equal, expect_that


@pytest.mark.command("nvidia-smi", "-q")
def test_driver_answers(output: Output) -> None:
    expect_that(output.ok and "Driver Version" in output.stdout, "nvidia-smi gives no report")


@pytest.mark.only("ethernet")
def test_hca_model(port: Port) -> None:
    expect_equal("HCA model", port.model, "ConnectX-7", cause="hca-model-wrong")


def test_like_the_first_node(node: Node, fleet: Fleet) -> None:
    expect_equal("GPUs", len(node.gpus), len(fleet.nodes[0].gpus))


@pytest.mark.measures("latency")
def test_latency(measurement: Measurement) -> None:
    measurement.expect_within_limits()
