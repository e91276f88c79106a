"""The job that runs one of nccl-tests' programs, or railcheck's own in its place."""

import posixpath
import re
from collections import Counter, defaultdict
from contextlib import suppress

from railcheck.burn.script import collective_script
from railcheck.judge.benchmark import OVER_NVLINK, Job, Task, ends_by_rail
from railcheck.judge.catalogue.nccl.path import hcas_of
from railcheck.judge.catalogue.nccl.sizes import job_time_limit_s, keeps_no_log, largest_bytes
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import Node
from railcheck.judge.facts.caching import if_known
from railcheck.judge.records import Request
from railcheck.judge.spines import spans_leaves
from railcheck.tools import direct, nccl_log, nccl_tests

_FIRST_BYTES = 2**20
_HASHED_QUEUE_PAIRS = 8
_OWN_CONNECTIONS = ("alltoall", "site_all_reduce")
"""The first has a connection for each pair of ranks already, and the second runs as the site's jobs do."""
_FIRST_NCCL_TO_CHOOSE_A_GID = (2, 21)


def job_for(program: str, task: Task) -> Job:
    inventory, request, fleet = task.inventory, task.request, task.fleet
    nccl, timeout_s = inventory.document.nccl, job_time_limit_s(inventory, request, fleet)
    last_bytes = largest_bytes(inventory, request, fleet)
    sizes = {"first_bytes": min(_FIRST_BYTES, last_bytes), "last_bytes": last_bytes}
    if nccl.launcher == "direct":
        argv, stdin = direct.argv(program.removesuffix("_perf"), **sizes), collective_script()
    else:
        argv, stdin = nccl_tests.argv(posixpath.join(nccl.bin_dir or "", program + nccl.suffix), **sizes), ""
    level = "WARN" if keeps_no_log(inventory, request) else "INFO"
    # The log goes to stderr, where it cannot land inside a row of the table.
    log = {"NCCL_DEBUG": level, "NCCL_DEBUG_SUBSYS": "INIT", "NCCL_DEBUG_FILE": "/dev/stderr"}
    nodes = _leaf_by_leaf(task)
    settings = {name: _for_hashing(task) | _settings(request, fleet.node(name)) | log for name in nodes}
    env = {
        key: value
        for key, value in settings[nodes[0]].items()
        if all(theirs.get(key) == value for theirs in settings.values())
    }
    node_env = {name: {key: own[key] for key in own if key not in env} for name, own in settings.items()}
    node_env = node_env if any(node_env.values()) else {}
    gpus = inventory.gpus_per_node(nodes)
    return Job(nodes, argv, gpus, env, node_env, timeout_s=timeout_s, thin=nccl_log.THIN, stdin=stdin)


def _leaf_by_leaf(task: Task) -> tuple[str, ...]:
    """NCCL's ring follows the ranks, and then leaves each leaf once, which thin uplinks can carry."""
    nodes, fabric = task.request.nodes, task.inventory.document.fabric
    if (
        len(nodes) <= 2
        or task.request.benchmark == OVER_NVLINK
        or (fabric.oversubscription == 1 and not fabric.is_hashed)
    ):
        return nodes
    by_leaf: defaultdict[str | None, list[str]] = defaultdict(list)
    for name in nodes:
        by_leaf[task.leaf((name, 0))].append(name)
    return tuple(name for names in by_leaf.values() for name in names)


def _for_hashing(task: Task) -> dict[str, str]:
    """A ring waits for its slowest hop, and so for the unluckiest hash. `nccl.env` overrides this."""
    request, fabric = task.request, task.inventory.document.fabric
    if len(request.nodes) == 1 or not fabric.is_hashed or request.benchmark in _OWN_CONNECTIONS:
        return {}
    crosses = any(spans_leaves(task, ends) for ends in ends_by_rail(task.inventory, request))
    return {"NCCL_IB_QPS_PER_CONNECTION": str(_HASHED_QUEUE_PAIRS)} if crosses else {}


def _settings(job: Request, node: Node) -> dict[str, str]:
    site, fabric = node.inventory.document.nccl.env, node.inventory.document.fabric
    hcas, container = hcas_of(node.spec, job), node.inventory.document.container
    if container and node.spec.nvlink_domain:
        site = {"NVIDIA_IMEX_CHANNELS": "0"} | site  # The container toolkit passes on only those named.
    if job.benchmark == OVER_NVLINK:
        site = site | {"NCCL_MNNVL_ENABLE": "1"}
    if job.benchmark == "site_all_reduce" or not hcas:
        return site
    listed = (
        {} if node.inventory.document.nccl.pods_name_their_hcas else {"NCCL_IB_HCA": nccl_log.hca_list(hcas)}
    )
    if len(job.nodes) == 1 or job.benchmark == OVER_NVLINK:
        # NCCL 2.24 and 2.25 abort on a storage card with one InfiniBand and one Ethernet port.
        return listed | site
    # A tree, or NVLink between nodes, would report bandwidth that never crossed the rails.
    settings = site | {"NCCL_ALGO": "Ring", "NCCL_MNNVL_ENABLE": "0"}
    if node.is_grace:  # An older NCCL does not try GPUDirect through a Grace CPU by itself.
        settings.setdefault("NCCL_NET_GDR_C2C", "1")
    if fabric.traffic_class is not None:
        settings["NCCL_IB_TC"] = str(fabric.traffic_class)
    if fabric.service_level is not None:
        settings["NCCL_IB_SL"] = str(fabric.service_level)
    if (index := _gid_index_for_old_nccl(node)) is not None:
        settings.setdefault("NCCL_IB_GID_INDEX", str(index))
    return settings | listed


def _gid_index_for_old_nccl(node: Node) -> int | None:
    """An old NCCL takes index 0, a link-local GID that no router forwards."""
    if not node.inventory.document.nccl.ranks_run_on_hosts:
        return None  # A pod has its own GID table.
    version = if_known(lambda: node.version("nccl"))
    if version and tuple(map(int, re.findall(r"\d+", version))) >= _FIRST_NCCL_TO_CHOOSE_A_GID:
        return None
    indexes: Counter[int | None] = Counter()
    for port in node.rails:
        with suppress(NotChecked):
            indexes[port.gid_index] += 1
    # One index serves all ports, so where they differ an NCCL of unknown age is left to choose.
    return indexes.most_common(1)[0][0] if indexes and (version or len(indexes) == 1) else None
