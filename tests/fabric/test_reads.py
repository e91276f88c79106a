"""Which commands a site's Reads become."""

import pickle

import pytest
from support.static_suite import gather, roce

from railcheck import Fleet, NotChecked, Read, Subject
from railcheck.measure.needs import Needs
from railcheck.simulator.cluster import SimulatedCluster

FEC = Read(("ethtool", "{netdev}", "{pci}"), lambda text: text, per="port", sudo=True, queue="{card}")


def commands(subjects, *faults):
    inventory, needs = roce(2), Needs()
    needs.add_read(FEC, subjects)
    node = Fleet(inventory, gather(SimulatedCluster(inventory, faults=faults), inventory)).node("gpu01")
    return node, list(pickle.loads(pickle.dumps(needs)).commands_on(node).values())


def test_a_ports_facts_are_filled_in_for_the_selected_port_only():
    node, [command] = commands([Subject("gpu01", "mlx5_1"), Subject("gpu02", "mlx5_0")])
    port = node.rails[1]
    assert (command.argv, command.sudo, command.queue) == (("ethtool", "eth3", port.pci), True, port.card)


def test_a_missing_card_is_not_asked_and_gives_its_own_cause():
    node, asked = commands([Subject("gpu01")], "hca-missing@gpu01/mlx5_1")
    assert [command.argv[1] for command in asked] == ["eth2"]
    with pytest.raises(NotChecked) as refusal:
        node.rails[1].read(FEC)
    assert refusal.value.cause == "hca-missing"


@pytest.mark.parametrize("name", ["a;id", "$(id)", "-x", "a b"])
def test_an_odd_name_from_a_node_reaches_no_command(name):
    with pytest.raises(NotChecked, match="not safe"):
        Read(("sh", "-c", "echo {netdev}"), str, per="port").command({"netdev": lambda: name})
