"""Logs, the clock, the login and installed software."""

from datetime import datetime, timezone

from railcheck.remote.protocol import POD_STATE
from railcheck.simulator import chance
from railcheck.simulator.commands.call import Call, Result, failure
from railcheck.simulator.commands.options import Options
from railcheck.simulator.files.root import LIBRARY_FOLDER, kernel_command_line
from railcheck.simulator.model.node import Node
from railcheck.simulator.model.settings import MANAGEMENT_GATEWAY

_DMESG = Options("-T|--ctime -k|--kernel --time-format=")
_JOURNALCTL = Options("-k|--dmesg -b|--boot= -u|--unit= -n|--lines= -o|--output= -q --no-pager --utc")
_BOOT_S = 200


def _kernel_lines(node: Node, booted: float) -> list[tuple[float, str]]:
    lines = [
        (booted, f"Linux version {node.versions.kernel} (buildd@lcy02) #129-Ubuntu SMP"),
        (booted, f"Command line: {kernel_command_line(node)}"),
    ]
    for card in node.cards:
        function = card.functions[0]
        if function in node.tree.devices:
            lines.append((booted + 4, f"mlx5_core {function.bdf}: firmware version: {card.firmware}"))
    return lines


def _iso(time: float) -> str:
    return datetime.fromtimestamp(time, timezone.utc).isoformat(timespec="seconds")


def dmesg(call: Call) -> Result:
    flags, _ = _DMESG.parse(call.argv)
    if not call.root:
        return failure("dmesg: read kernel buffer failed: Operation not permitted")
    node = call.node
    logged = sorted(line for line in node.kernel_log if node.booted <= line[0] <= call.time)
    lines = _kernel_lines(node, node.booted) + logged
    if flags.get("--time-format") == "iso":
        return Result("".join(f"{_iso(time)} {text}\n" for time, text in lines))
    return Result("".join(f"[{time - node.booted:12.6f}] {text}\n" for time, text in lines))


def journalctl(call: Call) -> Result:
    flags, _ = _JOURNALCTL.parse(call.argv)
    node = call.node
    if not call.root:
        return failure("No journal files were opened due to insufficient permissions.")
    if "-u" in flags:
        manager = node.fabric_manager
        if "fabricmanager" in flags["-u"] and manager and manager.version != node.versions.driver:
            return Result(
                f"{_iso(node.booted + _BOOT_S)} {node.hostname} nv-fabricmanager[2214]: fabric manager "
                f"NVIDIA GPU driver interface version {manager.version} don't match with driver version "
                f"{node.versions.driver}.\n"
            )
        return Result("-- No entries --\n")
    previous = flags.get("-b") == "-1"
    logged = sorted(line for line in node.kernel_log if (line[0] < node.booted) == previous)
    booted = node.booted
    if previous:
        booted = min([booted, *(time for time, _ in logged)]) - 86400
    lines = _kernel_lines(node, booted) + logged
    return Result("".join(f"{_iso(time)} {node.hostname} kernel: {text}\n" for time, text in lines))


def printenv(call: Call) -> Result:
    own = call.node.settings.login_address or call.node.management_ip
    variables = {"SSH_CONNECTION": f"{MANAGEMENT_GATEWAY} 50022 {own} 22", **call.env}
    if pods := call.model.inventory.document.node_pods:
        holders = "the pod research/train-0" * call.node.gpus_held
        variables[POD_STATE] = f"{pods.image}@sha256:{chance.bits(pods.image, 64):064x}\n{holders}"
    values = [variables[name] for name in call.args if name in variables]
    return Result("".join(f"{value}\n" for value in values), exit_code=int(len(values) < len(call.args)))


def pgrep(call: Call) -> Result:
    is_running = call.args == ("-x", "nv-fabricmanage") and call.node.fabric_manager_in_container
    return Result("3121\n" * is_running, exit_code=int(not is_running))


def grep(call: Call) -> Result:
    """Only as it looks for the version in NCCL's library."""
    is_there = any("NCCL version" in each for each in call.args) and "libnccl" not in call.lacking
    return Result(f"NCCL version {call.node.versions.nccl}\n") if is_there else Result(exit_code=1)


def user_id(call: Call) -> Result:
    flags, _ = Options("-u -n").parse(call.argv)
    name, number = ("root", 0) if call.root else (call.node.user, 1000)
    return Result(f"{name if '-n' in flags else number}\n")


def detect_virt(call: Call) -> Result:
    return Result("kvm\n") if call.node.virtual else Result("none\n", exit_code=1)


def ldconfig(call: Call) -> Result:
    has_nccl = call.node.fitted_gpus and "libnccl" not in call.lacking
    names = ["libibverbs.so.1", "libc.so.6", *(["libnccl.so.2"] if has_nccl else [])]
    folder = LIBRARY_FOLDER.removeprefix("/usr")
    lines = "".join(f"\t{name} (libc6,x86-64) => {folder}/{name}\n" for name in names)
    return Result(f"{len(names)} libs found in cache `/etc/ld.so.cache'\n{lines}")


def ofed_info(call: Call) -> Result:
    Options("-s -n").parse(call.argv)
    version = call.node.versions.ofed or ""
    return Result(f"{'MLNX_OFED_LINUX-' * version[:1].isdecimal()}{version}:\n")


def nv_fabricmanager(call: Call) -> Result:
    Options("-v|--version").parse(call.argv)
    assert call.node.fabric_manager is not None
    return Result(f"Fabric Manager version is : {call.node.fabric_manager.version}\n")


def chronyc(call: Call) -> Result:
    offset_s = call.node.server.clock_offset_s
    source = "00000000 ()" if offset_s is None else f"0AFE0001 ({MANAGEMENT_GATEWAY})"
    return Result(
        f"Reference ID    : {source}\nSystem time     : {offset_s or 0:.9f} seconds fast of NTP time\n"
        f"Leap status     : {'Not synchronised' if offset_s is None else 'Normal'}\n"
    )


def timedatectl(call: Call) -> Result:
    answer = "no" if call.node.server.clock_offset_s is None else "yes"
    return Result(f"System clock synchronized: {answer}\n              NTP service: active\n")
