"""The `fabric` section of the draft."""

from collections.abc import Sequence

from railcheck.bringup.discover.draft import Comment, Entries, Remarks
from railcheck.bringup.discover.layout import Layout, Slot
from railcheck.bringup.discover.majority import usual, usual_number
from railcheck.bringup.discover.observed_port import ObservedPort
from railcheck.bringup.discover.pairing import rivals
from railcheck.bringup.discover.subnets import Addressing
from railcheck.inventory.profiles import Profile
from railcheck.inventory.ranges import fold
from railcheck.inventory.schema import LinkLayer

_FULL_MTU: dict[LinkLayer, int] = {"ethernet": 4200, "infiniband": 4096}
_SMALLEST_FULL_ROCE_MTU = 4192


class FabricDraft:
    def __init__(
        self, layout: Layout, addressing: Sequence[Addressing], remarks: Remarks, *, needs_rails: bool
    ) -> None:
        self._layout, self._addressing, self._remarks = layout, addressing, remarks
        rails = [slot.usual for slot in layout.rails or ([] if needs_rails else layout.others)]
        self._link_layer: LinkLayer = usual(port.link_layer for port in rails) or "ethernet"
        self._rate = self._usual_rate(rails)
        self._mtu = self._usual_mtu(rails)
        self._pcie = usual(slot.usual.pcie for slot in layout.rails)
        self._gpu_pcie = usual(slot.usual.gpu_pcie for slot in layout.rails)
        for slot in layout.declared:
            self._compare(slot)
        if layout.rails or needs_rails:
            self._note_doubts()

    def netdev(self, slot: Slot) -> str | None:
        """The interface that the draft declares. InfiniBand needs none."""
        port = slot.usual
        if port.link_layer != "ethernet":
            return None
        is_rail = any(slot is rail for rail in self._layout.rails)
        return port.netdev or (f"unknown-{port.hca}-{port.number}" if is_rail else None)

    def links(self, profile: Profile | None) -> Entries:
        """The PCIe links that are not the profile's."""
        found = {"pcie": self._pcie, "gpu_pcie": self._gpu_pcie or self._pcie}
        due = {"pcie": profile and profile.pcie, "gpu_pcie": (profile and profile.gpu_pcie) or self._pcie}
        return [(key, link.model_dump()) for key, link in found.items() if link and link != due[key]]

    def entries(
        self, profile: Profile | None, shared: Entries, *, addresses_in_plan: bool, in_full: bool = False
    ) -> Entries:
        """`in_full` leaves no key to the cluster's fabric."""
        entries: Entries = [("link_layer", self._link_layer), ("rate_gbps", self._rate), ("mtu", self._mtu)]
        entries += self.links(profile) + shared
        rails = []
        for slot, addressing in zip(self._layout.rails, self._addressing, strict=True):
            rail = self._port(slot)
            if slot.gpus:
                rail["gpu"] = slot.gpus if len(slot.gpus) > 1 else slot.gpus[0]
            if addressing.subnet and not (addressing.is_routed and addresses_in_plan):
                rail["subnet"] = addressing.subnet
            if slot.usual.pcie and slot.usual.pcie != self._pcie:
                rail["pcie"] = slot.usual.pcie.model_dump()
            rails.append(rail)
        for key, listed in (("rails", rails), ("other_hcas", list(map(self._port, self._layout.others)))):
            entries.append((key, listed or (() if in_full else [])))
        for why, is_management in (
            ("carrying the SSH connection or the default route", True),
            ("without a link", False),
        ):
            ports = (slot.usual for slot in self._layout.left_out)
            if labels := [port.label for port in ports if port.is_management == is_management]:
                entries.append(Comment(f"Left out, {why}: {fold(labels)}"))
        return entries

    def _port(self, slot: Slot) -> dict[str, object]:
        port = slot.usual
        given: dict[str, object] = {
            "hca": port.hca,
            "port": port.number if port.number != 1 else None,
            "netdev": self.netdev(slot),
            "link_layer": port.link_layer if port.link_layer != self._link_layer else None,
            "rate_gbps": port.rate_gbps if port.rate_gbps != self._rate else None,
        }
        return {key: value for key, value in given.items() if value is not None}

    def _usual_rate(self, rails: list[ObservedPort]) -> float:
        if rate := usual_number(port.rate_gbps for port in rails):
            return rate
        if rails:
            self._remarks.checks.append("No rail has a link, so rate_gbps is a guess from the cards.")
        return usual_number(port.idle_rate_gbps for port in rails) or 100

    def _usual_mtu(self, rails: list[ObservedPort]) -> int:
        full = _FULL_MTU[self._link_layer]
        mtu = int(usual_number(port.mtu for port in rails if port.link_layer == self._link_layer) or full)
        if self._link_layer == "infiniband" or mtu >= _SMALLEST_FULL_ROCE_MTU:
            return min(mtu, 65535)
        if mtu < 256 or all(each.is_proposed for each in self._addressing):
            self._remarks.checks.append(
                f"mtu is a proposal: the rails have {mtu}. The switches must carry {full}."
            )
            return full
        self._remarks.checks.append(
            f"mtu is as found, but RoCE needs {_SMALLEST_FULL_ROCE_MTU} for full packets."
        )
        return mtu

    def _compare(self, slot: Slot) -> None:
        usual_port, remarks = slot.usual, self._remarks
        for name, port in slot.seen.items():
            remarks.compare(name, f"the link mode of {port.label}", port.link_layer, usual_port.link_layer)
            if port.link_layer != usual_port.link_layer:
                continue
            if port.is_active and usual_port.is_active:
                remarks.compare(name, f"the Gb/s rate of {port.label}", port.rate_gbps, usual_port.rate_gbps)
            elif usual_port.is_active:
                remarks.differences.append((name, f"{port.label} has no link"))
            if port.mtu:
                remarks.compare(name, f"the MTU of {port.label}", port.mtu, usual_port.mtu)
            if (
                port.distances
                and len(port.distances) == len(usual_port.distances)
                and any(port.distances[gpu] > usual_port.distances[gpu] for gpu in slot.gpus)
            ):
                remarks.differences.append((name, f"{port.label} is farther from its GPU"))

    def _note_doubts(self) -> None:
        layout, checks = self._layout, self._remarks.checks
        if not layout.rails:
            checks.append(
                "No RDMA port can be a rail, so the values under fabric are placeholders and no link will be "
                "tested. If the nodes have HCAs, load their driver and discover again."
            )
        elif not any(slot.gpus or slot.usual.is_active or slot.usual.address for slot in layout.rails):
            checks.append(
                "No RDMA port is in use yet, so all are listed as rails. Remove those that are not."
            )
        if unplugged := [slot.usual.label for slot in layout.left_out if slot.usual.is_unplugged]:
            checks.append(
                f"No node has a cable in {fold(unplugged)}, so no run will test that. "
                "If a cable belongs there, plug it in and discover again."
            )
        dark = [slot.usual.label for slot in layout.rails if not slot.usual.is_active]
        if 0 < len(dark) < len(layout.rails):
            checks.append(
                f"Most nodes have no link on {fold(dark)}, which a run fails. "
                "Mend it, or remove it from rails if it is not in use."
            )
        spare = [slot.usual for slot in layout.others + layout.left_out]
        for slot in layout.rails:
            port = slot.usual
            if others := [rival.label for rival in rivals(spare, port, slot.gpus)]:
                checks.append(
                    f"{fold(others)} is as fast and as near GPU {slot.gpus[0]} as {port.label}. "
                    "Which is the rail?"
                )
            if self.netdev(slot) and not port.netdev:
                checks.append(f"{port.label} shows no interface. Replace {self.netdev(slot)} with its name.")
            if port.link_layer == self._link_layer and port.mtu not in (None, self._mtu) and port.address:
                checks.append(
                    f"{port.label} has MTU {port.mtu} on most nodes, but all rails must have {self._mtu}."
                )
            if port.rate_gbps and port.rate_gbps < self._rate:
                checks.append(
                    f"{port.label} is slower than the other rails on most nodes. Is that the design?"
                )
