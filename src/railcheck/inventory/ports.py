"""The ports of one entry under `nodes`: the fabric's HCAs, under the entry's own names."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count

from railcheck.inventory.model import PortSpec
from railcheck.inventory.problems import KeyPath, Problems
from railcheck.inventory.schema import Fabric, Hca, NodeEntry


def fabric_ports(fabric: Fabric, key_of: Callable[[str], KeyPath], problems: Problems) -> list[PortSpec]:
    """Rails first. They belong to no node yet. `key_of` tells where a key of `fabric` was written."""
    ports = [
        replace(
            _port(rail, fabric),
            rail=index,
            gpus=rail.gpu,
            subnet=rail.subnet,
            pkey=rail.pkey,
            pcie=rail.pcie or fabric.pcie,
            gpu_pcie=rail.gpu_pcie or fabric.gpu_pcie or rail.pcie or fabric.pcie,
            card=rail.card,
        )
        for index, rail in enumerate(fabric.rails)
    ]
    places = count()
    ports += [
        replace(_port(hca, fabric), other_hca=next(places) if hca.bandwidth else None)
        for hca in fabric.other_hcas
    ]
    keys = [
        (*key_of(group), at) for group in ("rails", "other_hcas") for at in range(len(getattr(fabric, group)))
    ]
    for what, name, first, second in _repeats(ports):
        problems.add(
            (*keys[second], what),
            f"{name} is already declared on line {problems.line_of(keys[first])}. Declare each once.",
        )
    return ports


def renamed(ports: list[PortSpec], entry: NodeEntry, key: KeyPath, problems: Problems) -> list[PortSpec]:
    if not entry.rails:
        return ports
    declared = dict.fromkeys(name for port in ports for name in (port.hca, port.label))
    for name in entry.rails:
        if name not in declared:
            problems.add(
                (*key, "rails", name),
                f"no HCA under fabric has this name. "
                f"Use the fabric's name as the key: {', '.join(declared) or 'none'}.",
            )
    own = [_under_own_names(port, entry) for port in ports]
    if not _repeats(ports):
        for _, name, _, _ in _repeats(own):
            problems.add((*key, "rails"), f"two ports would be called {name}. Rename the other one too.")
    return own


def _port(hca: Hca, fabric: Fabric) -> PortSpec:
    return PortSpec(
        node="",
        hca=hca.hca,
        number=hca.port,
        rail=None,
        link_layer=hca.link_layer or fabric.link_layer,
        rate_gbps=hca.rate_gbps or fabric.rate_gbps,
        netdev=hca.netdev,
        pcie=hca.pcie,
        cpus=hca.cpus,
    )


def _under_own_names(port: PortSpec, entry: NodeEntry) -> PortSpec:
    # `mlx5_0` applies to all ports of the HCA, and `mlx5_0:2` then overrides it for one.
    for names in filter(None, (entry.rails.get(port.hca), entry.rails.get(port.label))):
        port = replace(port, hca=names.hca or port.hca, netdev=names.netdev or port.netdev)
    return port


def _repeats(ports: list[PortSpec]) -> list[tuple[str, str, int, int]]:
    """The key and the name that two ports share, and the indexes of both."""
    seen: dict[tuple[str, str], int] = {}
    return [
        (what, name, seen[what, name], index)
        for index, port in enumerate(ports)
        for what, name in (("hca", port.label), ("netdev", port.netdev))
        if name and seen.setdefault((what, name), index) != index
    ]
