"""The NVLinks of a node's GPUs."""

from collections.abc import Hashable, Iterator

from railcheck.judge.checking import Failure, NotApplicable, NotChecked, Reading, record
from railcheck.judge.facts import Fleet, Node
from railcheck.judge.static.blame import expect_no_gpu, failure_of, unless_explained_by
from railcheck.judge.static.software import expect_fabric_manager
from railcheck.judge.static.uniformity import expect_usual, tallies


def expect_nvlinks(node: Node) -> None:
    __tracebackhide__ = True
    if not node.expect.nvswitch:  # A bridge's links go down with the GPU at their other end.
        _require_every_gpu(node)
    active, expected = node.nvidia.active_nvlinks, node.expect.nvlinks or 0
    record(Reading("active NVLinks", min(active.values()), expected, source="expect.nvlinks"))
    short = [gpu for gpu in node.nvidia.answering if active.get(gpu.index, expected) < expected]
    with unless_explained_by(expect_fabric_manager, node):
        faults = {gpu: f"{active[gpu.index]} NVLinks are active, expected {expected}" for gpu in short}
        expect_no_gpu(faults, cause="nvlink-down")
    for gpu in node.gpus:
        if gpu.index not in active:
            raise node.nvidia.why_no_nvlink_count(gpu)


def expect_usual_nvlink_pattern(node: Node, fleet: Fleet) -> None:
    __tracebackhide__ = True
    pairs, platform = _pairs(node), _platform(node)
    if not pairs and len(node.gpus) == 1:
        raise NotApplicable("the node has one GPU")
    if known := _known_nvlink_fault(node):
        raise NotChecked(str(known), cause=known.cause, at=known.at)
    groups = tallies(fleet, _nvlink_votes)
    for pair, links in pairs.items():
        what = f"the number of NVLinks between GPUs {pair[0]} and {pair[1]}"
        expect_usual(what, str(links), groups[platform, pair], cause="nvlink-down")
    _require_every_gpu(node)
    for gpu in node.gpus:
        if gpu.index not in node.nvidia.topology.gpus:
            raise gpu.unanswered("nvidia-smi's topology does not list it")


def _require_every_gpu(node: Node) -> None:
    for gpu in node.gpus:
        if obstacle := gpu.obstacle:
            raise obstacle


def _pairs(node: Node) -> dict[tuple[int, int], int]:
    """The links between the GPUs that are in their usual state."""
    usual = {gpu.index for gpu in node.nvidia.answering if not gpu.obstacle}
    return {pair: links for pair, links in node.nvidia.partial_topology.nvlinks.items() if usual >= set(pair)}


def _platform(node: Node) -> Hashable:
    return node.product, node.expect.gpus, node.expect.gpu_model, node.expect.nvlinks


def _nvlink_votes(node: Node) -> Iterator[tuple[Hashable, str]]:
    platform = _platform(node)
    if not _known_nvlink_fault(node):
        yield from (((platform, pair), str(links)) for pair, links in _pairs(node).items())


def _known_nvlink_fault(node: Node) -> Failure | None:
    return failure_of(expect_nvlinks, node) or failure_of(expect_fabric_manager, node)
