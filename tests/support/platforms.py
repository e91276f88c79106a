"""Simulated Blackwell racks and mixed fleets."""

import yaml

from support.rehearsal import write_inventory

INFINIBAND = {"link_layer": "infiniband", "mtu": 4096}


def rails(count, gpus=None):
    return [{"hca": f"mlx5_{n}", "gpu": n * (gpus or count) // count} for n in range(count)]


def racks(folder, count=1, trays=18, *, profile="gb200-nvl72", devices=4, rate_gbps=400, **keys):
    nodes = [
        {"name": f"gpu[{rack * trays + 1:02}-{(rack + 1) * trays:02}]", "rack": "abcd"[rack]}
        for rack in range(count)
    ]
    fabric = INFINIBAND | {"rate_gbps": rate_gbps, "rails": rails(devices, 4)}
    return _with_nodes(folder, nodes, fabric=fabric, profile=profile, **keys)


def b300(folder, **keys):
    fabric = INFINIBAND | {"rate_gbps": 800, "rails": rails(8)}
    return write_inventory(folder, 4, fabric=fabric, profile="hgx-b300", **keys)


def mixed(folder, *others, **keys):
    """Four H100 nodes, and the entries given."""
    return _with_nodes(folder, [{"name": "gpu[01-04]"}, *others], **keys)


def _with_nodes(folder, nodes, **keys):
    path = write_inventory(folder, **keys)
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"nodes": nodes}))
    return path
