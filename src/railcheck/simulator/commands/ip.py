"""`ip`: listing and changing links, addresses, routes and rules."""

import json
from ipaddress import ip_address, ip_interface

from railcheck.simulator.commands.call import Call, Exit, Result, failure
from railcheck.simulator.commands.options import Options
from railcheck.simulator.model.interfaces import Interface, interfaces
from railcheck.simulator.model.network import Netdev
from railcheck.simulator.model.settings import connected_routes

_IP = Options("-j|-json -d|-details -4 -6", exit_code=255)
_LARGEST_MTU = 9978
_DEFAULT_RULES = {0: "local", 32766: "main", 32767: "default"}


def ip(call: Call) -> Result:
    words = [word for word in call.args if not word.startswith("-")]
    version = 6 if "-6" in call.args else 4
    state = call.node.settings
    if words[:2] == ["route", "show"]:
        known = [*state.routes, *connected_routes(call.node.port_netdevs)]
        routes = [r for r in known if (":" in r.get("gateway", r["dst"])) == (version == 6)]
        return Result(json.dumps(routes) + "\n")
    if words == ["rule"]:
        own = [rule for rule in state.rules if (":" in rule["src"]) == (version == 6)]
        return Result(json.dumps([*json.loads(_list(call).stdout), *own]) + "\n")
    if len(words) < 3 or words[1] == "show":
        return _list(call)
    call.require_root("RTNETLINK answers: Operation not permitted")
    return _change(call, words)


def _list(call: Call) -> Result:
    """As JSON only."""
    _, (subject, *_) = _IP.split(call.argv, stop_at_word=True)
    if "address".startswith(subject) or "link".startswith(subject):
        listing = [_describe(index, interface) for index, interface in enumerate(interfaces(call.node), 2)]
    elif subject == "rule":
        listing = [
            {"priority": number, "src": "all", "table": name} for number, name in _DEFAULT_RULES.items()
        ]
    else:
        return failure(f'Object "{subject}" is unknown, try "ip help".', 255)
    return Result(json.dumps(listing, separators=(",", ":")) + "\n")


def _describe(index: int, interface: Interface) -> dict[str, object]:
    netdev = interface.netdev
    flags = ["BROADCAST", "MULTICAST"]
    if netdev.up:
        flags += ["UP", "LOWER_UP" if interface.carrier else "NO-CARRIER"]
    entry: dict[str, object] = {
        "ifindex": index,
        "ifname": interface.name,
        "flags": flags,
        "mtu": netdev.mtu,
        "operstate": "UP" if interface.carrier else "DOWN",
        "link_type": "infiniband" if interface.infiniband else "ether",
        "address": netdev.mac,
        "addr_info": [
            {
                "family": "inet" if address.version == 4 else "inet6",
                "local": str(address.ip),
                "prefixlen": address.network.prefixlen,
                "scope": "link" if address.ip.is_link_local else "global",
            }
            for address in interface.addresses
        ],
    }
    if interface.is_member:
        entry |= {"master": netdev.name, "linkinfo": {"info_slave_kind": "bond"}}
    elif interface.is_bond or interface.infiniband:
        entry["linkinfo"] = {"info_kind": "bond" if interface.is_bond else "ipoib"}
    elif interface.kind:
        entry["linkinfo"] = {"info_kind": interface.kind}
    return entry


def _change(call: Call, words: list[str]) -> Result:
    state = call.node.settings
    match words:
        case ["link", "set", "dev", name, "up" | "down" as direction]:
            _netdev(call, name).up = direction == "up"
        case ["link", "set", "dev", name, "mtu", mtu] if mtu.isdecimal():
            if int(mtu) > _LARGEST_MTU:
                return failure("Error: mtu greater than device maximum.", 2)
            _netdev(call, name).mtu = int(mtu)
        case ["address", "replace" | "del" as verb, address, "dev", name]:
            return _readdress(call, _netdev(call, name), address, add=verb == "replace")
        case ["route", "replace", destination, "dev", name, "table", table]:
            return _add_route(call, {"dst": destination, "dev": name, "table": table})
        case ["route", "replace", destination, "via", gateway, "dev", name, "table", table]:
            if not any(ip_address(gateway) in held.network for held in _netdev(call, name).addresses):
                return failure("Error: Nexthop has invalid gateway.", 2)
            return _add_route(call, {"dst": destination, "gateway": gateway, "dev": name, "table": table})
        case ["rule", "add", "from", source, "table", table]:
            state.rules.append({"src": source, "table": table})
        case _:
            return failure(f'Command "{" ".join(words)}" is unknown, try "ip help".', 255)
    return Result()


def _netdev(call: Call, name: str) -> Netdev:
    for interface in interfaces(call.node):
        if interface.name == name:
            return interface.netdev
    raise Exit(failure(f'Cannot find device "{name}"'))


def _readdress(call: Call, netdev: Netdev, text: str, *, add: bool) -> Result:
    address = ip_interface(text)
    if not add and address not in netdev.addresses:
        return failure("RTNETLINK answers: Cannot assign requested address", 2)
    others = tuple(held for held in netdev.addresses if held != address)
    call.model.set_addresses(netdev, (*others, address) if add else others)
    if not netdev.addresses:
        state = call.node.settings
        state.routes = [route for route in state.routes if route["dev"] != netdev.name]
    return Result()


def _add_route(call: Call, route: dict[str, str]) -> Result:
    if not _netdev(call, route["dev"]).up:
        return failure("Error: Device for nexthop is not up.", 2)
    state = call.node.settings
    others = [old for old in state.routes if (old["dst"], old.get("table")) != (route["dst"], route["table"])]
    state.routes = [*others, route]
    return Result()
