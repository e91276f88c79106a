"""Loading modules, starting services, and setting the kernel, the firmware and the LLDP daemons."""

import re

from railcheck.simulator.commands import lldp, mellanox, system
from railcheck.simulator.commands.call import Call, Result, failure
from railcheck.simulator.commands.host_state import MANAGEMENT_GATEWAY, require_root, state_of

_LLDPD_SOCKET = "[WARN/control] unable to connect to socket /run/lldpd.socket"


def printenv(call: Call) -> Result:
    own = state_of(call.node).login_address or call.node.management_ip
    variables = {"SSH_CONNECTION": f"{MANAGEMENT_GATEWAY} 50022 {own} 22", **call.env}
    values = [variables[name] for name in call.args if name in variables]
    return Result("".join(f"{value}\n" for value in values), exit_code=int(len(values) < len(call.args)))


def modprobe(call: Call) -> Result:
    node, name = call.node, call.args[0].replace("-", "_")
    require_root(call, f"modprobe: ERROR: could not insert '{name}': Operation not permitted")
    if name.startswith("nvidia"):
        if "nvidia-smi" in node.missing_tools:
            return failure(f"modprobe: FATAL: Module {name} not found in directory /lib/modules")
        node.modules.add("nvidia")
    node.modules.add(name)
    return Result()


def sysctl(call: Call) -> Result:
    if call.args[:1] != ("-w",):
        return failure("sysctl: the simulator only writes, with -w", 255)
    require_root(call, "sysctl: permission denied")
    for key, _, value in (word.partition("=") for word in call.args[1:]):
        call.node.sysctl[key.replace("/", ".")] = value
    return Result()


def systemctl(call: Call) -> Result:
    if call.args[:2] != ("enable", "--now"):
        return system.systemctl(call)
    require_root(call, "Failed to enable unit: Interactive authentication required.")
    node, unit, manager = call.node, call.args[2], call.node.fabric_manager
    if unit == "lldpd" and "lldpctl" not in node.missing_tools:
        state_of(node).lldpd_running = True
    elif unit != "nvidia-fabricmanager" or not manager:
        return failure(f"Failed to enable unit: Unit file {unit}.service does not exist.")
    elif manager.version != node.versions.driver or not node.gpus:
        return failure(f"Job for {unit}.service failed because the control process exited with error code.")
    else:
        manager.running = True
    return Result()


def mlxconfig(call: Call) -> Result:
    if "set" not in call.args:
        return mellanox.mlxconfig(call)
    require_root(call, "-E- Failed to open device: Permission denied")
    match = re.fullmatch(r"-d (\S+) -y set LINK_TYPE_P(\d)=([12])", " ".join(call.args))
    cards = [hca.card for hca in call.node.fitted_hcas if match and hca.present and hca.pci.bdf == match[1]]
    if not (match and cards and 0 < int(match[2]) <= len(cards[0].ports)):
        return Result(f"-E- Bad device or parameter: {' '.join(call.args)}\n", exit_code=3)
    cards[0].ports[int(match[2]) - 1].next_link_layer = "ethernet" if match[3] == "2" else "infiniband"
    return Result("Applying... Done!\n-I- Please reboot machine to load new configurations.\n")


def lldpcli(call: Call) -> Result:
    state = state_of(call.node)
    require_root(call, f"{_LLDPD_SOCKET}: Permission denied")
    if not state.lldpd_running:
        return failure(f"{_LLDPD_SOCKET}: No such file or directory")
    match call.args:
        case ("-f", "keyvalue", "show", "configuration"):
            return Result(f"configuration.config.lldp-portid-type={state.lldpd_port_ids}\n")
        case ("configure", "lldp", "portidsubtype", "ifname" | "macaddress" as ids):
            state.lldpd_port_ids = ids
            return Result()
    return failure("[WARN/lldpctl] unknown command")


def lldptool(call: Call) -> Result:
    disabled = state_of(call.node).lldpad_disabled
    match call.args:
        case ("get-lldp", "-i", name, "adminStatus"):
            return Result(f"adminStatus={'disabled' if name in disabled else 'rxtx'}\n")
        case ("set-lldp", "-i", name, "adminStatus=rxtx"):
            disabled.discard(name)
            return Result("adminStatus = rxtx\n")
        case ("-T", "-i", _, "-V", _, assignment):
            return Result(assignment.replace("=", " = ") + "\n")
    return lldp.lldptool(call)
