"""Kernel modules and Fabric Manager."""

from collections.abc import Iterator

from railcheck.bringup.setup import packages
from railcheck.bringup.setup.setting import Item, Obstacle, Setting, setting
from railcheck.judge.applicability import has_fabric_manager
from railcheck.judge.facts import Node, reads
from railcheck.judge.facts.caching import if_known
from railcheck.tools.services import enable_argv, modprobe_argv

_FABRIC_MANAGER = "nvidia-fabricmanager"


def modules(node: Node) -> Iterator[Item]:
    for name in node.required_modules:
        yield _module(node, name, is_loaded=name.replace("-", "_") in node.modules)


def gpu_stack(node: Node) -> Iterator[Item]:
    if not node.expect.gpus:
        return
    driver = if_known(lambda: node.nvidia.driver)
    if packages.is_missing(node, reads.NVIDIA_SMI.key):
        yield packages.missing(node, "nvidia-smi" if driver else "the NVIDIA driver", "nvidia-open")
        return
    yield _module(node, "nvidia", is_loaded=bool(driver))
    if node.expect.gpudirect and node.rails:
        # Where dma-buf works, the module is not needed and may not even load.
        path, load = if_known(lambda: node.gpudirect), modprobe_argv("nvidia_peermem")
        yield setting(node.name, "GPUDirect", path or "none", path or "peermem", load)
    if has_fabric_manager(node.expect):
        yield _fabric_manager(node, driver)


def _module(node: Node, name: str, *, is_loaded: bool) -> Setting:
    found = "loaded" if is_loaded else "not loaded"
    return setting(node.name, f"module {name}", found, "loaded", modprobe_argv(name))


def _fabric_manager(node: Node, driver: str | None) -> Item:
    version = if_known(lambda: node.nvidia.fabric_manager_version)
    if packages.is_missing(node, reads.FABRIC_MANAGER_VERSION.key):
        fault = "Fabric Manager is not installed"
    elif driver and version and version != driver:
        fault = f"Fabric Manager is {version}, but the driver is {driver}"
    else:
        state, start = node.nvidia.fabric_manager_state, enable_argv(_FABRIC_MANAGER)
        return setting(node.name, "Fabric Manager", state, "active", start, lifetime="permanent")
    if not driver:
        return Obstacle(node.name, f"{fault}. Load the driver, whose version it needs, and run setup again")
    return Obstacle(node.name, f"{fault}. Run: {packages.fabric_manager_command(node, driver)}")
