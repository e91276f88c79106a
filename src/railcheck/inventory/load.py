"""Reads an inventory file."""

import csv
import hashlib
from pathlib import Path

import yaml
from pydantic import ValidationError

from railcheck.inventory.defaults import limit_sources, overlay, with_profile
from railcheck.inventory.model import Cable, Inventory, InventoryError, NodeSpec, PortSpec
from railcheck.inventory.ranges import expand
from railcheck.inventory.schema import Document, Hca, Names, NodeEntry, Rail


def load(path: Path) -> Inventory:
    try:
        raw = path.read_bytes()
        data = yaml.safe_load(raw)
        for rail in data["fabric"].get("rails", ()):
            if isinstance(rail.get("gpu"), int):
                rail["gpu"] = [rail["gpu"]]
        document = with_profile(Document.model_validate(data))
    except (OSError, yaml.YAMLError, ValidationError) as error:
        raise InventoryError(f"{path}: {error}") from None
    cables = {}
    if document.cabling:
        for row in csv.DictReader((path.parent / document.cabling).read_text().splitlines()):
            cables[row["node"], row["hca"]] = Cable(row["switch"], row["port"])
    fabric = document.fabric

    def port(node: str, entry: NodeEntry, hca: Hca, index: int | None) -> PortSpec:
        names = entry.rails.get(hca.hca, Names())
        rail = hca if isinstance(hca, Rail) else Rail(hca=hca.hca)
        name = names.hca or hca.hca
        return PortSpec(
            node, name, hca.port, index, hca.link_layer or fabric.link_layer,
            hca.rate_gbps or fabric.rate_gbps, names.netdev or hca.netdev, rail.gpu, rail.subnet, rail.pkey,
            hca.pcie or (None if index is None else fabric.pcie), rail.card, cables.get((node, name)),
        )  # fmt: skip

    nodes = {
        name: NodeSpec(
            name,
            (entry.address or name).replace("{name}", name),
            overlay(document.expect, entry.expect) if entry.expect else document.expect,
            tuple(port(name, entry, rail, index) for index, rail in enumerate(fabric.rails)),
            tuple(port(name, entry, hca, None) for hca in fabric.other_hcas),
            entry.user,
            entry.port,
            entry.rack,
        )
        for entry in document.nodes
        for name in expand(entry.name)
    }
    sources = limit_sources(document, dict.fromkeys(data.get("limits", ()), 1))
    return Inventory(path.absolute(), document, nodes, sources, hashlib.sha256(raw).hexdigest())
