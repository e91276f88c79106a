"""`modprobe`, `sysctl` and `systemctl`."""

from railcheck.simulator.commands.call import Call, Result, failure
from railcheck.simulator.commands.options import Options
from railcheck.simulator.model.node import Node

_SYSTEMCTL = Options("-q|--quiet --no-pager")


def modprobe(call: Call) -> Result:
    node, name = call.node, call.args[0].replace("-", "_")
    call.require_root(f"modprobe: ERROR: could not insert '{name}': Operation not permitted")
    if name.startswith("nvidia"):
        if "nvidia-smi" in node.missing_tools:
            return failure(f"modprobe: FATAL: Module {name} not found in directory /lib/modules")
        node.modules.add("nvidia")
    node.modules.add(name)
    return Result()


def sysctl(call: Call) -> Result:
    if call.args[:1] != ("-w",):
        return failure("sysctl: the simulator only writes, with -w", 255)
    call.require_root("sysctl: permission denied")
    for key, _, value in (word.partition("=") for word in call.args[1:]):
        call.node.sysctl[key.replace("/", ".")] = value
    return Result()


def systemctl(call: Call) -> Result:
    if call.args[:2] != ("enable", "--now"):
        return _is_active(call)
    call.require_root("Failed to enable unit: Interactive authentication required.")
    node, unit, manager = call.node, call.args[2], call.node.fabric_manager
    if unit == "lldpd" and "lldpctl" not in node.missing_tools:
        node.settings.lldpd_running = True
    elif unit != "nvidia-fabricmanager" or not manager:
        return failure(f"Failed to enable unit: Unit file {unit}.service does not exist.")
    elif manager.version != node.versions.driver or not node.gpus:
        return failure(f"Job for {unit}.service failed because the control process exited with error code.")
    else:
        manager.running = True
    return Result()


def _is_active(call: Call) -> Result:
    _, (verb, *units) = _SYSTEMCTL.parse(call.argv)
    if verb != "is-active":
        return failure(f"Unknown command verb {verb}.")
    states = [_unit_state(call.node, unit.removesuffix(".service")) for unit in units]
    return Result("\n".join(states) + "\n", exit_code=0 if "active" in states else 3)


def _unit_state(node: Node, unit: str) -> str:
    manager = node.fabric_manager
    if unit == "nvidia-fabricmanager" and manager and not node.fabric_manager_in_container:
        if manager.running:
            return "active"
        return "inactive" if manager.version == node.versions.driver else "failed"
    if unit == "nvidia-imex":
        return "active" if node.nvlink_domain and node.imex_running else "inactive"
    client = {"lldpd": "lldpctl", "lldpad": "lldptool"}.get(unit)
    return "active" if client and client not in node.missing_tools else "inactive"
