"""Where the cables go."""

from collections import Counter

import pytest

from railcheck import Fabric, Fleet, NotApplicable, Port, expect_that

MOST_LINKS_NAMED = 10


@pytest.mark.only("ethernet")
def test_lldp_neighbour(port: Port) -> None:
    """The port hears its switch, through lldpd or lldpad. On a bond, every member that is up does."""
    port.require_active()
    for wire in port.wires:
        heard = not wire.up or bool(port.node.network.neighbours(wire.name))
        expect_that(heard, f"{wire.name} hears no LLDP neighbour", cause="lldp-no-neighbour")


@pytest.mark.only("ethernet", "cabling")
def test_lldp_cabling(port: Port, fleet: Fleet) -> None:
    """By LLDP, the cable goes to its planned switch port; without a plan, to the leaf of its rail."""
    if fault := fleet.cabling.fault(port):
        raise fault


@pytest.mark.only("infiniband", "cabling")
@pytest.mark.probe("ib-fabric")
def test_infiniband_cabling(port: Port, fleet: Fleet) -> None:
    """By ibnetdiscover, the cable goes to its planned switch port; without a plan, to its rail's leaf."""
    if fault := fleet.cabling.fault(port):
        raise fault


@pytest.mark.only("infiniband")
@pytest.mark.probe("ib-fabric")
def test_switch_links(fleet: Fleet, fabric: Fabric) -> None:
    """No link between InfiniBand switches is narrower or slower than the rails, or than the other links."""
    links = fleet.discovery.switch_links
    rates = Counter(link.gbps for link in links)
    usual = max(rates, key=lambda rate: (rates[rate], rate), default=0)
    # Hosts may use half a switch port, so the other links can ask for more than the rails do.
    expected = max(usual, fabric.rate_gbps)
    slow = [link.description for link in links if link.gbps < expected]
    expect_that(not slow, f"{first_few(slow)}, expected {expected:g} Gb/s", cause="switch-link-degraded")
    fleet.discovery.require_complete()
    if not links:
        raise NotApplicable("the fabric has no link between switches")


def first_few(links: list[str]) -> str:
    rest = len(links) - MOST_LINKS_NAMED
    return "; ".join(links[:MOST_LINKS_NAMED]) + (f" and {rest} more" if rest > 0 else "")
