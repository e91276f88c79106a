"""Versions, kernel modules and the services that the GPUs need."""

from collections.abc import Hashable, Iterator
from fnmatch import fnmatchcase
from functools import cache, partial

from railcheck.judge.checking import Failure, NotApplicable, NotChecked, Reading, expect_that, record
from railcheck.judge.facts import Fleet, Node, Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.facts.hca import required_modules
from railcheck.judge.facts.software import GPU_COMPONENTS
from railcheck.judge.static.blame import unless_explained_by
from railcheck.judge.static.uniformity import Votes, expect_usual, tallies

_NAMES = {"ofed": "OFED", "cuda": "CUDA", "nccl": "NCCL", "mpi": "MPI", "vbios": "VBIOS"}
_CAUSES = {"nccl": "nccl-version-mismatch", "perftest": "perftest-version-mismatch"}
_MAY_LIVE_IN_CONTAINERS = ("nccl", "perftest", "mpi")


def expect_version(node: Node, fleet: Fleet, component: str) -> None:
    __tracebackhide__ = True
    if component in GPU_COMPONENTS and not node.expect.gpus:
        raise NotApplicable("the inventory declares no GPUs")
    name, cause = _NAMES.get(component, component), _CAUSES.get(component, "version-mismatch")
    expected, what = getattr(node.expect, component), f"{name} version"
    if expected is None and component in _MAY_LIVE_IN_CONTAINERS and fleet.once(_nobody_has, component):
        raise NotApplicable(f"no node has {name}, and `expect` names no version")
    version = node.version(component)
    if expected is None:
        tally = tallies(fleet, _version_votes(component))[_version_group(node, component)]
        expect_usual(what, version, tally, cause=cause)
        return
    record(Reading(what, version, expected, source=f"expect.{component}"))
    # An MPI may be given with or without the implementation's name.
    spellings = (version, version.split()[-1]) if component == "mpi" else (version,)
    matches = any(fnmatchcase(spelling.casefold(), expected.casefold()) for spelling in spellings)
    expect_that(matches, f"{what} is {version}, expected {expected}", cause=cause)


def expect_firmware(port: Port, fleet: Fleet) -> None:
    __tracebackhide__ = True
    if port.is_software:
        raise NotApplicable("Soft-RoCE has no firmware")
    board, firmware = port.board_id or port.model, port.firmware
    if firmware is None:
        raise unreadable("sysfs gives no firmware version")
    what = f"firmware of board {board}" if board else "firmware"
    if expected := port.node.expect.hca_firmware.get(board or ""):
        record(Reading(what, firmware, expected, source="expect.hca_firmware"))
        expect_that(
            fnmatchcase(firmware, expected),
            f"{what} is {firmware}, expected {expected}",
            cause="version-mismatch",
        )
    else:
        tally = tallies(fleet, _firmware_votes)[board]
        expect_usual(what, firmware, tally, cause="version-mismatch", among="ports")


def expect_modules(node: Node) -> None:
    __tracebackhide__ = True
    needed = required_modules(node.spec)
    if not needed:
        raise NotApplicable("the inventory declares no HCAs and no modules")
    if missing := [name for name in needed if name.replace("-", "_") not in node.modules]:
        manages_nvswitches = node.expect.nvswitch and "ib_umad" in missing
        cause = "nvlink5-ib-modules-missing" if manages_nvswitches else "module-missing"
        raise Failure(f"kernel modules are not loaded: {', '.join(missing)}", cause=cause)


def expect_gpudirect(node: Node) -> None:
    __tracebackhide__ = True
    if path := node.gpudirect:
        record(Reading("GPUDirect path", path, "peermem or dmabuf"))
        return
    symbol = "Unknown symbol ib_register_peer_memory_client"
    if if_known(lambda: node.kernel_log.lines_with(symbol)):
        message = f"the peer-memory module cannot load: {node.kernel_log.lines_with(symbol)[-1]}"
        raise Failure(message, cause="peermem-ofed-build-mismatch")
    message = (
        "nvidia_peermem is not loaded, and dma-buf needs the open GPU kernel modules on Linux 5.12 or later"
    )
    raise Failure(message, cause="peermem-missing")


def expect_fabric_manager(node: Node) -> None:
    __tracebackhide__ = True
    node.nvidia.require_gpus()
    # A wrong version stops the service, so it is the better answer.
    if if_known(lambda: node.nvidia.fabric_manager_version) not in (None, node.nvidia.driver):
        message = (
            f"Fabric Manager is {node.nvidia.fabric_manager_version}, but the driver is {node.nvidia.driver}"
        )
        raise Failure(message, cause="fabric-manager-version-mismatch")
    with unless_explained_by(_expect_nvswitch_modules, node):
        state = node.nvidia.fabric_manager_state
        expect_that(state == "active", f"nvidia-fabricmanager is {state}", cause="fabric-manager-not-running")
    record(Reading("Fabric Manager version", node.nvidia.fabric_manager_version, node.nvidia.driver))


def _expect_nvswitch_modules(node: Node) -> None:
    if "ib_umad" in node.expect.modules:
        expect_modules(node)


def _nobody_has(fleet: Fleet, component: str) -> bool:
    def lacks(node: Node) -> bool:
        try:
            node.version(component)
        except NotChecked as refusal:
            return refusal.cause == "tool-missing"
        return False

    relevant = [node for node in fleet.nodes if node.expect.gpus or component not in GPU_COMPONENTS]
    return bool(relevant) and all(map(lacks, relevant))


def _version_group(node: Node, component: str) -> Hashable:
    return node.expect.gpu_model if component == "vbios" else None


@cache
def _version_votes(component: str) -> Votes:
    return partial(_version_vote, component)


def _version_vote(component: str, node: Node) -> Iterator[tuple[Hashable, str]]:
    # A node that is told to differ says nothing of what is usual.
    if getattr(node.expect, component) is None:
        yield _version_group(node, component), node.version(component)


def _firmware_votes(node: Node) -> Iterator[tuple[Hashable, str]]:
    for port in node.ports:
        board = port.board_id or port.model
        if port.firmware and board not in node.expect.hca_firmware:
            yield board, port.firmware
