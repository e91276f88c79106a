"""Each port's link to its switch."""

from functools import partial

import pytest

from railcheck import Failure, Port, expect_at_least, expect_each, expect_equal, expect_that

pytestmark = pytest.mark.other_hcas


def test_link_mode(port: Port) -> None:
    """The HCA is there, and its port speaks the declared link layer."""
    expect_that(port.exists, "the node has no RDMA device and port of this name", cause="hca-missing")
    expect_equal("link mode", port.link_layer, port.spec.link_layer, cause="link-mode-wrong")


def test_link_mode_after_reboot(port: Port) -> None:
    """The firmware will bring the port up in the same mode at the next boot."""
    port.require_link_mode()
    port.require_mellanox()

    def expect_mode(what: str, number: int) -> None:
        if (mode := port.link_type_at(number).next_boot) != "vpi":  # Old cards sense the link.
            expect_equal(f"{what} after the next boot", mode, port.spec.link_layer, cause="link-mode-pending")

    members = {f"link mode of {name}": number for name, number in port.members_on_card.items()}
    expect_each(
        partial(expect_mode, *each) for each in ({"link mode": port.number_on_card} | members).items()
    )


def test_port_state(port: Port) -> None:
    """The port is active. On InfiniBand a subnet manager has set it up, in the rail's partition."""
    port.require_link_mode()
    state = f"the port is {port.state} ({port.physical_state})"
    expect_that(not port.awaits_subnet_manager, f"{state}: no subnet manager", cause="no-subnet-manager")
    if not port.is_active and (names := port.disabled_interfaces):
        raise Failure(f"{state}: {' and '.join(names)} is set down", cause="interface-down")
    expect_that(port.is_active, state, cause="port-down")
    complaint = f"the port is not a full member of partition {port.partition}"
    expect_that(port.is_in_partition, complaint, cause="pkey-index-wrong", at=port.subject)


def test_link_rate(port: Port) -> None:
    """The link came up at its design rate. A bond's members count together."""
    rate, design = port.rate_gbps, port.spec.rate_gbps
    if rate < design and (names := port.disabled_interfaces):
        raise Failure(f"the bond's member {' and '.join(names)} is set down", cause="interface-down")
    expect_at_least("link rate", rate, design, unit="Gb/s", cause="link-rate-below-design")


def test_link_quality(port: Port) -> None:
    """Firmware and transceiver report no fault, each lane gets enough light, and few bits are wrong."""
    if fault := port.signal_fault:
        raise fault
