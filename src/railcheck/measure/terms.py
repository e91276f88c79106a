"""The terms that an inventory sets for a run, and how they differ from those of an earlier run."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from railcheck.inventory.model import Inventory, NodeSpec
from railcheck.inventory.ranges import fold
from railcheck.inventory.schema import Expect, Fabric, GpuLoad, Limits, Nccl, Rdma, Section
from railcheck.inventory.secrets import is_secret
from railcheck.inventory.strictness import in_words, is_looser, limit_values
from railcheck.judge.benchmark import Groups, OnNode
from railcheck.judge.catalogue import BENCHMARKS, is_shipped, perftest
from railcheck.measure.redaction import HIDDEN

Terms = dict[str, Any]
"""By the inventory's keys, without defaults: a default that a release changes is no change of terms."""

_SHAPE_A_JOB = ("env", "bin_dir", "suffix", "library_path", "mpi_home", "launcher_args", "osu_bw")
_KEYS_THAT_ADD_CHECKS = (
    "rdma.sweep",
    "rdma.cross_rail",
    "rdma.incast",
    "fabric.rail_optimised",
    "nccl.osu_bw",
    "dcgm_level",
    "gpu.required",
)
_EXCUSES = {"waivers": "waiver", "out_of_scope": "out of scope", "excluded": "exclusion"}


@dataclass(frozen=True, slots=True)
class Change:
    text: str
    loosens: bool = False
    """It may let something pass that would have failed."""


def describe(inventory: Inventory) -> Terms:
    """How nodes are reached, and where files lie, is no part of it."""
    document = inventory.document
    left_out = {
        "ssh",
        "transport",
        "container",
        "cabling",
        "cabling_encoding",
        "site_checks",
        "nodes",
        "profile",
        "expect",
    }
    terms = document.model_dump(mode="json", exclude=left_out, exclude_defaults=True)
    if document.nccl.env:
        terms["nccl"]["env"] = {k: HIDDEN if is_secret(k) else v for k, v in document.nccl.env.items()}
    if document.image:
        terms["image"] = document.image
    if inventory.uplinks:
        terms["uplinks"] = _digest(sorted(map(sorted, inventory.uplinks)))
    terms["by_node"] = {
        node.name: {
            "expect": node.expect.model_dump(mode="json", exclude_defaults=True),
            "cabling": _digest(_cables([node])),
            **_own_terms(node),
        }
        for node in inventory.declared.values()
    }
    return terms


def _own_terms(node: NodeSpec) -> Terms:
    own = (
        {"fabric": node.own_platform.fabric, "limits": node.own_platform.limits} if node.own_platform else {}
    )
    terms: Terms = {
        key: section.model_dump(mode="json", exclude_defaults=True) for key, section in own.items()
    }
    return terms | ({"nvlink_domain": node.nvlink_domain} if node.nvlink_domain else {})


def reshaped_benchmarks(
    then: Terms, inventory: Inventory, soaks_s: tuple[int | None, int | None]
) -> set[str]:
    """Those that would now run with other settings. `soaks_s` holds the earlier soak and this one."""
    new, now = inventory.document, describe(inventory)
    fabric, nccl = Fabric.model_validate(then["fabric"]), Nccl.model_validate(then.get("nccl", {}))
    rdma, level = Rdma.model_validate(then.get("rdma", {})), then.get("dcgm_level")
    old = new.model_copy(update={"fabric": fabric, "rdma": rdma, "nccl": nccl, "dcgm_level": level})
    reshaped = {
        name
        for name, each in BENCHMARKS.items()
        if each.settings(old, soaks_s[0]) != each.settings(new, soaks_s[1])
    }
    if [rail.gpu for rail in fabric.rails] != [rail.gpu for rail in new.fabric.rails][: len(fabric.rails)]:
        reshaped.add(perftest.GPUDIRECT.name)
    if _job_settings(fabric, nccl) != _job_settings(new.fabric, Nccl.model_validate(now.get("nccl", {}))):
        reshaped.update(name for name, each in BENCHMARKS.items() if isinstance(each.shape, Groups))
    for name in now["by_node"].keys() & then.get("by_node", {}).keys():
        if _has_own_terms(then, now, name) and _own_rails(then, name) != _own_rails(now, name):
            reshaped.update(name for name, each in BENCHMARKS.items() if each.uses_rails and each.uses_gpus)
    if then.get("image") != new.image:
        reshaped.update(
            name
            for name, each in BENCHMARKS.items()
            if not (is_shipped(name) and isinstance(each.shape, OnNode))
        )
    return reshaped


def changes(then: Terms, then_nodes: Collection[str], inventory: Inventory) -> list[Change]:
    now = describe(inventory)
    added = [name for name in inventory.declared if name not in then_nodes]
    dropped = [name for name in then_nodes if name not in inventory.declared]
    return [
        *(
            Change(f"{fold(names)} {what}")
            for what, names in (("added", added), ("dropped", dropped))
            if names
        ),
        *_limit_changes(then, now),
        *_key_changes(_with_defaults(then), _with_defaults(now)),
        *(_node_changes(then, now) if "by_node" in then else _digest_changes(then, then_nodes, inventory)),
        *_uplink_changes(then, now),
        *_excuse_changes(then, now),
    ]


def _job_settings(fabric: Fabric, nccl: Nccl) -> object:
    rails = [(rail.hca, rail.port) for rail in fabric.rails]
    pods = nccl.kubernetes and (nccl.kubernetes.image, nccl.kubernetes.networks, nccl.kubernetes.resources)
    return rails, pods, nccl.launcher == "direct", [getattr(nccl, key) for key in _SHAPE_A_JOB]


def _has_own_terms(then: Terms, now: Terms, name: str) -> bool:
    return "fabric" in then["by_node"][name] or "fabric" in now["by_node"][name]


def _own_rails(terms: Terms, name: str) -> object:
    return (terms | terms["by_node"][name])["fabric"].get("rails")


def _limit_changes(then: Terms, now: Terms) -> Iterator[Change]:
    old, new = (limit_values(Limits.model_validate(terms.get("limits", {}))) for terms in (then, now))
    for key, value in new.items():
        if value != old[key]:
            # This one takes the place of a percentage, so it may loosen even where there was none before.
            loosens = is_looser(key, value, old[key]) or (key == "nccl_fabric_busbw" and old[key] is None)
            yield Change(f"limits.{key} was {in_words(old[key])} and is {in_words(value)}", loosens)


def _with_defaults(terms: Terms) -> dict[str, Any]:
    sections: dict[str, type[Section]] = {"fabric": Fabric, "gpu": GpuLoad, "rdma": Rdma, "nccl": Nccl}
    values = {
        f"{name}.{key}": value
        for name, section in sections.items()
        for key, value in section.model_validate(terms.get(name, {})).model_dump(mode="json").items()
    }
    return values | {key: terms.get(key) for key in ("cluster", "dcgm_level", "image", "virtual_machines")}


def _fabric(terms: Terms) -> dict[str, Any]:
    return {key: value for key, value in _with_defaults(terms).items() if key.startswith("fabric.")}


def _key_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Change]:
    for key, value in new.items():
        if value == old[key]:
            continue
        if key in _KEYS_THAT_ADD_CHECKS:
            loosens = not value or (key == "dcgm_level" and value < (old[key] or 0))
        elif key == "virtual_machines":
            loosens = bool(value)
        else:  # What is expected, and of what hardware, has no stricter direction that could be told.
            loosens = key.startswith(("fabric.", "expect.")) and old[key] not in (None, [], {})
        told = (
            f"{key} changed"
            if isinstance(value, list | dict) or isinstance(old[key], list | dict)
            else f"{key} was {_shown(old[key])} and is {_shown(value)}"
        )
        yield Change(told, loosens)


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return "unset" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _node_changes(then: Terms, now: Terms) -> Iterator[Change]:
    def expected(node: Terms) -> dict[str, Any]:
        values = Expect.model_validate(node["expect"]).model_dump(mode="json")
        return {f"expect.{key}": value for key, value in values.items()}

    kept = [name for name in now["by_node"] if name in then["by_node"]]
    nodes: defaultdict[Change, list[str]] = defaultdict(list)
    for name in kept:
        old, new = then["by_node"][name], now["by_node"][name]
        for change in _key_changes(expected(old), expected(new)) if old["expect"] != new["expect"] else ():
            nodes[change].append(name)
        if _has_own_terms(then, now, name):
            before, after = then | old, now | new
            for change in (*_limit_changes(before, after), *_key_changes(_fabric(before), _fabric(after))):
                nodes[change].append(name)
        if (domain := old.get("nvlink_domain")) != new.get("nvlink_domain"):
            nodes[Change("the NVLink domain changed", loosens=bool(domain))].append(name)
        if old["cabling"] != new["cabling"]:
            nodes[Change("the cabling plan changed", loosens=old["cabling"] != _digest(()))].append(name)
    for change, names in nodes.items():
        yield change if names == kept else Change(f"{change.text} for {fold(names)}", change.loosens)


def _digest_changes(then: Terms, then_nodes: Collection[str], inventory: Inventory) -> Iterator[Change]:
    """Format 1 kept only a digest over all nodes."""
    if not set(then_nodes) <= inventory.declared.keys():
        yield Change("`expect` and the cabling plan cannot be compared with the earlier ones", loosens=True)
        return
    nodes = [inventory.declared[name] for name in then_nodes]
    if then["expect"] != _digest(node.expect.model_dump_json(exclude_defaults=True) for node in nodes):
        yield Change("`expect` changed; the earlier run did not record its values", loosens=True)
    if then["cabling"] != _digest(_cables(nodes)):
        yield Change("the cabling plan changed", loosens=then["cabling"] != _digest(()))


def _uplink_changes(then: Terms, now: Terms) -> Iterator[Change]:
    if then.get("uplinks") != now.get("uplinks"):
        yield Change("the cabling plan's uplinks changed", loosens="uplinks" in then)


def _excuse_changes(then: Terms, now: Terms) -> Iterator[Change]:
    """They never count as loosening, because each stands beside the verdict in its own right."""
    for key, noun in _EXCUSES.items():
        old, new = then.get(key, []), now.get(key, [])
        for verb, entries, others in (("added", new, old), ("removed", old, new)):
            for entry in entries:
                if entry not in others:
                    what = " ".join(entry[field] for field in ("check", "nodes", "hca") if entry.get(field))
                    yield Change(f"{noun} {verb}: {what}")


def _cables(nodes: Iterable[NodeSpec]) -> Iterator[tuple[object, ...]]:
    for port in (port for node in nodes for port in node.ports):
        if cable := port.cable:
            yield port.node, port.label, cable.switch, cable.port, str(cable.address), cable.gateway


def _digest(items: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(items)).encode()).hexdigest()
