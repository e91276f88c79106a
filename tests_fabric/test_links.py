"""Each port's link to its switch."""

import pytest

from railcheck import Failure, Port, expect_at_least, expect_equal, expect_that
from railcheck.judge.static import link, signal
from railcheck.judge.static.blame import failing_on

pytestmark = pytest.mark.other_hcas


def test_link_mode(port: Port) -> None:
    """The HCA is there, and its port speaks the declared link layer."""
    expect_that(port.exists, "the node has no RDMA device and port of this name", cause="hca-missing")
    expect_equal("link mode", port.link_layer, port.spec.link_layer, cause="link-mode-wrong")


def test_link_mode_after_reboot(port: Port) -> None:
    """The firmware will bring the port up in the same mode at the next boot."""
    port.require_link_mode()
    link.expect_mode_after_reboot(port)


def test_port_state(port: Port) -> None:
    """The port is active. On InfiniBand a subnet manager has set it up, in the rail's partition."""
    port.require_link_mode()
    state = f"the port is {port.state} ({port.physical_state})"
    expect_that(not port.awaits_subnet_manager, f"{state}: no subnet manager", cause="no-subnet-manager")
    if not port.is_active and (names := port.disabled_interfaces):
        raise Failure(f"{state}: {' and '.join(names)} is set down", cause="interface-down")
    expect_that(port.is_active, state, cause="port-down")
    with failing_on("pkey-index-wrong"):
        _ = port.pkey_index


def test_link_rate(port: Port) -> None:
    """The link came up at its design rate. A bond's members count together."""
    rate, design = port.rate_gbps, port.spec.rate_gbps
    if rate < design and (names := port.disabled_interfaces):
        raise Failure(f"the bond's member {' and '.join(names)} is set down", cause="interface-down")
    expect_at_least("link rate", rate, design, unit="Gb/s", cause="link-rate-below-design")


def test_link_quality(port: Port) -> None:
    """Firmware and transceiver report no fault, each lane gets enough light, and few bits are wrong."""
    signal.expect_sound_links(port)
