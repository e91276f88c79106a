"""Versions, kernel modules, the NVIDIA driver and its services."""

import math
from collections.abc import Hashable, Iterator
from fnmatch import fnmatchcase

import pytest

from railcheck import (
    Failure,
    Fleet,
    Node,
    NotApplicable,
    NotChecked,
    Port,
    expect_that,
    expect_usual,
    failing_on,
    failure_of,
    if_known,
    record_value,
    unreadable,
)

NAMES = {"ofed": "OFED", "cuda": "CUDA", "nccl": "NCCL", "mpi": "MPI", "vbios": "VBIOS"}
CAUSES = {"nccl": "nccl-version-mismatch", "perftest": "perftest-version-mismatch"}
MAY_LIVE_IN_CONTAINERS = ("nccl", "perftest", "mpi")


@pytest.mark.parametrize(
    "component", ["kernel", "ofed", "driver", "cuda", "nccl", "perftest", "mpi", "vbios"]
)
def test_version(node: Node, fleet: Fleet, component: str) -> None:
    """The version is the one under `expect`, or else the one that the other nodes have."""
    if component not in node.components:
        raise NotApplicable("the inventory declares no GPUs")
    name, cause = NAMES.get(component, component), CAUSES.get(component, "version-mismatch")
    if (expected := getattr(node.expect, component)) is not None:
        expect_match(f"{name} version", node.version(component), expected, component, cause=cause)
    elif component in MAY_LIVE_IN_CONTAINERS and fleet.once(nobody_has, component):
        raise NotApplicable(f"no node has {name}, and `expect` names no version")
    else:
        others = fleet.tally(undeclared_version, component)[like_nodes(node, component)]
        expect_usual(f"{name} version", node.version(component), others, cause=cause)


@pytest.mark.other_hcas
def test_hca_firmware(port: Port, fleet: Fleet) -> None:
    """The firmware is the one under `expect`, or else that of the other cards with this board id."""
    if port.is_software:
        raise NotApplicable("Soft-RoCE has no firmware")
    if port.firmware is None:
        raise unreadable("sysfs gives no firmware version")
    what = f"firmware of board {board(port)}" if board(port) else "firmware"
    if expected := port.node.expect.hca_firmware.get(board(port)):
        record_value(what, port.firmware, expected, source="expect.hca_firmware")
        complaint = f"{what} is {port.firmware}, expected {expected}"
        expect_that(fnmatchcase(port.firmware, expected), complaint, cause="version-mismatch")
        return
    require_told_apart(port)
    others = fleet.tally(undeclared_firmware)[board(port)]
    expect_usual(what, port.firmware, others, cause="version-mismatch", among="ports")


def test_kernel_modules(node: Node) -> None:
    """The RDMA modules are loaded, and so are those under `expect.modules`."""
    if not node.required_modules:
        raise NotApplicable("the inventory declares no HCAs and no modules")
    missing = [name for name in node.required_modules if name.replace("-", "_") not in node.modules]
    cause = (
        "nvlink5-ib-modules-missing" if node.expect.nvswitch and "ib_umad" in missing else "module-missing"
    )
    expect_that(not missing, f"kernel modules are not loaded: {', '.join(missing)}", cause=cause)


@pytest.mark.only("gpus")
def test_nvidia_driver(node: Node) -> None:
    """The driver is loaded, and no upgrade has replaced the libraries under it."""
    with failing_on("driver-not-loaded", "driver-library-mismatch"):
        node.nvidia.require_gpus()


@pytest.mark.only("gpudirect", "rails")
def test_gpudirect_driver(node: Node) -> None:
    """The HCAs can reach GPU memory, through nvidia-peermem or dma-buf."""
    if node.gpudirect:
        record_value("GPUDirect path", node.gpudirect, "peermem or dmabuf")
        return
    symbol = "Unknown symbol ib_register_peer_memory_client"
    if if_known(lambda: node.kernel_log.lines_with(symbol)):
        message = f"the peer-memory module cannot load: {node.kernel_log.lines_with(symbol)[-1]}"
        raise Failure(message, cause="peermem-ofed-build-mismatch")
    message = (
        "nvidia_peermem is not loaded, and dma-buf needs the open GPU kernel modules on Linux 5.12 or later"
    )
    raise Failure(message, cause="peermem-missing")


@pytest.mark.only("fabric-manager")
def test_fabric_manager(node: Node) -> None:
    """Fabric Manager runs, at exactly the driver's version. Without it CUDA does not start."""
    nvidia = node.nvidia
    nvidia.require_gpus()
    # A wrong version stops the service, so it is the better answer. So is a module that it needs.
    if if_known(lambda: nvidia.fabric_manager_version) not in (None, nvidia.driver):
        message = f"Fabric Manager is {nvidia.fabric_manager_version}, but the driver is {nvidia.driver}"
        raise Failure(message, cause="fabric-manager-version-mismatch")
    if (state := nvidia.fabric_manager_state) != "active":
        if "ib_umad" in node.expect.modules and (missing := failure_of(test_kernel_modules, node)):
            raise NotChecked(str(missing), cause=missing.cause)
        raise Failure(f"nvidia-fabricmanager is {state}", cause="fabric-manager-not-running")
    # It refuses to start beside another driver, so one that runs in a container needs no reading.
    record_value("Fabric Manager version", if_known(lambda: nvidia.fabric_manager_version), nvidia.driver)


@pytest.mark.only("gpus", "rails")
def test_memlock(node: Node) -> None:
    """The ranks may lock any amount of memory. Under a limit perftest can pass while NCCL fails."""
    limit, whose = node.memlock_of_ranks
    message = f"locked memory is limited to {limit / 1024:.0f} KiB for {whose}"
    expect_that(math.isinf(limit), message, cause="memlock-limit")


def expect_match(what: str, version: str, pattern: str, component: str, *, cause: str) -> None:
    record_value(what, version, pattern, source=f"expect.{component}")
    # An MPI may be given with or without the implementation's name.
    spellings = (version, version.split()[-1]) if component == "mpi" else (version,)
    matches = any(fnmatchcase(spelling.casefold(), pattern.casefold()) for spelling in spellings)
    expect_that(matches, f"{what} is {version}, expected {pattern}", cause=cause)


def nobody_has(fleet: Fleet, component: str) -> bool:
    def lacks(node: Node) -> bool:
        try:
            node.version(component)
        except NotChecked as refusal:
            return refusal.cause == "tool-missing"
        return False

    relevant = [node for node in fleet.nodes if component in node.components]
    return bool(relevant) and all(map(lacks, relevant))


def like_nodes(node: Node, component: str) -> Hashable:
    return node.expect.gpu_model if component == "vbios" else None


def undeclared_version(node: Node, component: str) -> Iterator[tuple[Hashable, str]]:
    """A node that is told to differ says nothing of what is usual."""
    if getattr(node.expect, component) is None:
        yield like_nodes(node, component), node.version(component)


def board(port: Port) -> str:
    return port.board_id or port.model or ""


def undeclared_firmware(node: Node) -> Iterator[tuple[Hashable, str]]:
    for port in node.ports:
        if port.firmware and board(port) not in node.expect.hca_firmware:
            yield board(port), port.firmware


def require_told_apart(port: Port) -> None:
    """A card that shows no board id, as other vendors' may not, could be a declared one that nobody has."""
    unseen = port.node.expect.hca_firmware.keys() - set(map(board, port.node.ports))
    if unseen and not port.board_id:
        raise unreadable(
            f"`expect.hca_firmware` names {', '.join(sorted(unseen))}, but the card shows no board id"
        )
