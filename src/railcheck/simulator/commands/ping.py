"""`ping`."""

from ipaddress import IPv4Address, IPv6Address, ip_address

from railcheck.simulator.commands.call import Call, Result, failure
from railcheck.simulator.commands.options import Options
from railcheck.simulator.model.node import Port
from railcheck.simulator.traffic import reach

_PING = Options("-4 -6 -n -q -c= -i= -W= -w= -M= -s= -I=", exit_code=2)


def ping(call: Call) -> Result:
    flags, (host, *_) = _PING.parse(call.argv)
    try:
        target = ip_address(host)
    except ValueError:
        return failure(f"ping: {host}: Name or service not known", 2)
    if "-I" in flags:
        port = call.node.port_of(flags["-I"]) or _port_with_address(call, flags["-I"])
        if port is None:
            return failure(f"ping: SO_BINDTODEVICE {flags['-I']}: No such device", 2)
    else:
        port = next((p for p in call.node.ports if any(target in a.network for a in p.addresses)), None)
    if port is None or port.netdev is None or not port.netdev.up:
        return failure("ping: connect: Network is unreachable", 2)
    count, payload = int(flags.get("-c", 1)), int(flags.get("-s", 56))
    size = payload + (28 if target.version == 4 else 48)
    whole = flags.get("-M") == "do"
    too_long = whole and size > port.netdev.mtu
    answered = not too_long and _answers(call, port, target, min(size, port.netdev.mtu))
    replies = [
        f"{payload + 8} bytes from {host}: icmp_seq={n + 1} ttl=64 time=0.11 ms\n" for n in range(count)
    ]
    return Result(
        f"PING {host} ({host}) {payload}({size}) bytes of data.\n{''.join(replies) * answered}\n"
        f"--- {host} ping statistics ---\n{count} packets transmitted, {count * answered} received, "
        f"{f'+{count} errors, ' * too_long}{0 if answered else 100}% packet loss, time 408ms\n",
        f"ping: local error: message too long, mtu={port.netdev.mtu}\n" * count * too_long,
        exit_code=0 if answered else 1,
        duration_s=0.4 if answered else 2.4,
    )


def _port_with_address(call: Call, text: str) -> Port | None:
    return next((port for port in call.node.ports if text in [str(own.ip) for own in port.addresses]), None)


def _answers(call: Call, port: Port, target: IPv4Address | IPv6Address, size: int) -> bool:
    if any(int(address) == int(target) for address in port.addresses):
        return True
    if not reach.has_route(call.model, port):
        return False
    if port.cable and port.cable.gateway == str(target):
        return size <= reach.path_mtu(port, port)
    peer = call.model.owner(int(target))
    if peer is None or peer.netdev is None or not peer.hca.node.alive or peer.link_layer != port.link_layer:
        return False
    return reach.has_route(call.model, peer) and size <= min(peer.netdev.mtu, reach.path_mtu(port, peer))
