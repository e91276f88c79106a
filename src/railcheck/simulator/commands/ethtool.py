"""`ethtool -S`, as mlx5 answers it."""

from railcheck.simulator.commands.call import Call, Result, failure


def statistics(call: Call) -> Result:
    name = call.args[-1]
    port = call.node.port_of(name)
    if call.args[:-1] != ("-S",) or not port or not port.netdev:
        return failure("Cannot get stats strings information: No such device", 96)
    # A bond's second member stays at 0, and a priority has pause counters only while its PFC is on.
    counted = port.counters if name not in port.netdev.members[1:] else {}
    counts = {"rx_packets": 0, "tx_packets": 0, "rx_discards_phy": 0}
    for priority in range(8):
        counts |= {f"rx_prio{priority}_bytes": 0, f"rx_prio{priority}_discards": 0}
        if priority in port.netdev.qos.lossless:
            pauses = counted.get("pauses", 0) if priority == min(port.netdev.qos.lossless) else 0
            counts |= {f"rx_prio{priority}_pause": pauses, f"rx_prio{priority}_pause_duration": 3 * pauses}
            counts |= {f"tx_prio{priority}_pause": 0, f"tx_prio{priority}_pause_duration": 0}
    counts |= {"tx_pause_storm_warning_events": 0, "tx_pause_storm_error_events": 0, "rx0_packets": 0}
    return Result("NIC statistics:\n" + "".join(f"     {key}: {count}\n" for key, count in counts.items()))
