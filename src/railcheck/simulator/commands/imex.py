"""`nvidia-imex-ctl -N`."""

from railcheck.simulator.commands.call import Call, Result, failure


def control(call: Call) -> Result:
    node, model = call.node, call.model
    if not node.imex_running:
        return failure("Failed to connect to the IMEX daemon")
    members = [model.node(name) for name in model.inventory.nvlink_domains[node.nvlink_domain or ""]]
    are_up = [each.imex_running and each.alive for each in members]
    mark = "*" if model.variant(node, 2) else "-"  # Before driver 580 its own line is like the others.
    lines = ["Nodes:"]
    for number, (each, is_up) in enumerate(zip(members, are_up, strict=True)):
        address = f"{mark} {each.management_ip} {mark}" if each is node else f"- {each.management_ip} -"
        address += " -" * address.endswith("*")
        lines.append(f"Node #{number:<3} {address} {'READY' if is_up else 'UNAVAILABLE'}")
    lines += ["", " Nodes From\\To" + "".join(f"{number:>4}" for number in range(len(members)))]
    for number, is_up in enumerate(are_up):
        lines.append(
            f"{number:>8}      " + "".join(f"{'I' if not is_up else 'NC'[each]:>4}" for each in are_up)
        )
    return Result("\n".join([*lines, f"Domain State: {'UP' if all(are_up) else 'DEGRADED'}\n"]))
