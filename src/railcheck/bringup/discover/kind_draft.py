"""All that the draft says of one kind of node."""

from collections.abc import Sequence

from railcheck.bringup.discover.draft import Entries, Remarks
from railcheck.bringup.discover.fabric import FabricDraft
from railcheck.bringup.discover.gpus import gpu_count, gpu_platform, gpudirect
from railcheck.bringup.discover.hosts import hosts
from railcheck.bringup.discover.layout import find_layout
from railcheck.bringup.discover.node_entries import NodeEntries
from railcheck.bringup.discover.nvlink_domains import find_domains
from railcheck.bringup.discover.observed_port import observed_ports
from railcheck.bringup.discover.subnets import rail_addressing
from railcheck.bringup.discover.versions import firmware, versions
from railcheck.inventory.profiles import PROFILES
from railcheck.judge.facts import Fleet, Node


class KindDraft:
    def __init__(
        self,
        fleet: Fleet,
        nodes: Sequence[Node],
        names: Sequence[str],
        remarks: Remarks,
        *,
        is_main: bool = True,
    ) -> None:
        """`names` also has the nodes that did not answer."""
        self._is_main = is_main
        self.layout = layout = find_layout({node.name: observed_ports(node) for node in nodes})
        if not is_main and len(nodes) == 1 and not gpu_count(nodes):
            # Nothing tells which of the others' ports it is meant to reach.
            layout.rails, layout.others = [], [slot for slot in layout.declared if slot.usual.is_active]
        self.profile, self.expect = gpu_platform(nodes, layout, remarks)
        self.expect += gpudirect(nodes, layout, remarks)
        self.expect += hosts(nodes, remarks) + versions(nodes, remarks) + firmware(nodes, layout, remarks)
        self.addressing = rail_addressing(layout.rails, fleet, remarks)
        self.fabric = FabricDraft(layout, self.addressing, remarks, needs_rails=is_main)
        is_rack = bool(self.profile and PROFILES[self.profile].expect.nvlink_domain_nodes)
        domains = find_domains(nodes, names, remarks, is_rack=is_rack)
        self.members = NodeEntries(names, layout, self.fabric.netdev, domains, remarks)

    def own_entries(self, *, addresses_in_plan: bool) -> list[dict[str, object]]:
        """Under `nodes`, in a fleet of several kinds. The main kind's ports stand at the top."""
        profile = PROFILES.get(self.profile or "")
        fabric: Entries = self.fabric.links(profile)
        if not self._is_main:
            fabric = self.fabric.entries(profile, [], addresses_in_plan=addresses_in_plan, in_full=True)
        own: dict[str, object] = {"profile": self.profile} if self.profile else {}
        return [entry | own | {"fabric": fabric, "expect": self.expect} for entry in self.members.entries()]
