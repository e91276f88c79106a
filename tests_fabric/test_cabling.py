"""Where the cables go."""

import pytest

from railcheck import Fleet, Port, Switches, expect_that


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
def test_switch_links(switches: Switches) -> None:
    """No link between InfiniBand switches is slow, or missing against the inventory, plan or baseline."""
    switches.expect_sound_links()
