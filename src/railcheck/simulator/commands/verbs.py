"""`ibv_devinfo`."""

from railcheck.simulator.commands.call import Call, Result, failure
from railcheck.simulator.commands.options import Options
from railcheck.simulator.files.rdma import guid_text
from railcheck.simulator.model import server_forms
from railcheck.simulator.model.node import Hca, Port

_OPTIONS = Options("-d|--ib-dev= -v|--verbose", exit_code=255)
_STATE_NUMBERS = {"DOWN": 1, "INIT": 2, "ACTIVE": 4}


def ibv_devinfo(call: Call) -> Result:
    flags, _ = _OPTIONS.parse(call.argv)
    hcas = [hca for hca in call.node.verbs_hcas if flags.get("-d", hca.name) == hca.name]
    if not hcas:
        return failure(
            f"IB device '{flags['-d']}' wasn't found" if "-d" in flags else "No IB devices found", 255
        )
    listing = "".join(map(_device, hcas))
    if "-d" not in flags and server_forms.has_stray_device(call.node):
        return Result(listing, "Failed to open device\n", 1)
    return Result(listing)


def _device(hca: Hca) -> str:
    return (
        f"hca_id:\t{hca.name}\n\ttransport:\t\t\tInfiniBand (0)\n\tfw_ver:\t\t\t\t{hca.card.firmware}\n"
        f"\tnode_guid:\t\t\t{guid_text(hca.guid)}\n\tvendor_part_id:\t\t\t{hca.card.kind.device_id}\n"
        f"\tboard_id:\t\t\t{hca.card.board_id}\n\tphys_port_cnt:\t\t\t{len(hca.ports)}\n"
    ) + "".join(map(_port, hca.ports))


def _port(port: Port) -> str:
    return (
        f"\t\tport:\t{port.number}\n\t\t\tstate:\t\t\tPORT_{port.state} ({_STATE_NUMBERS[port.state]})\n"
        f"\t\t\tmax_mtu:\t\t4096 (5)\n"
        f"\t\t\tactive_mtu:\t\t{port.rdma_mtu} ({port.rdma_mtu.bit_length() - 8})\n"
        f"\t\t\tport_lid:\t\t{port.lid}\n"
        f"\t\t\tlink_layer:\t\t{'Ethernet' if port.link_layer == 'ethernet' else 'InfiniBand'}\n\n"
    )
