"""The identity of a part, as far as the facts give it."""

from railcheck.diagnose.results import Part, PartType
from railcheck.judge.facts import Fleet, Node, Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.subject import Subject
from railcheck.judge.switch_fault import SwitchPlace


def part_of(fleet: Fleet, subject: Subject, *, cable: bool = False) -> Part:
    node = fleet.node(subject.node)
    if subject.hca:
        return (cable_part if cable else port_part)(node.port(subject.hca))
    return node_part(node) if subject.gpu is None else gpu_part(node, subject.gpu)


def node_part(node: Node) -> Part:
    serial = node.chassis_serial
    return Part(
        type="node",
        node=node.name,
        rack=node.spec.rack,
        chassis_serial=serial,
        serial=serial,
        model=node.product,
    )


def gpu_part(node: Node, index: int) -> Part:
    part = Part(
        type="gpu", node=node.name, rack=node.spec.rack, chassis_serial=node.chassis_serial, gpu=index
    )
    for gpu in if_known(lambda: node.gpus) or ():
        if gpu.index == index:
            part.model, part.part_number, part.serial = gpu.name, gpu.part_number, gpu.serial
            part.firmware, part.slot, part.pci = gpu.vbios, gpu.slot, gpu.pci
    return part


def cable_part(port: Port) -> Part:
    """The module or cable itself, at the port's place."""
    maker, number = port.module_field("Vendor Name"), port.module_field("Vendor Part Number")
    model = " ".join(filter(None, (maker, port.module_field("Identifier")))) or None
    own = {
        "model": model,
        "part_number": number,
        "serial": port.cable_serial,
        "firmware": port.module_field("FW Version"),
    }
    return port_part(port).model_copy(update={"type": "cable", **own})


def port_part(port: Port) -> Part:
    neighbour, cable = if_known(lambda: port.neighbour), port.spec.cable
    planned = (cable.switch, cable.port) if cable else (None, None)
    # A port that is down is still where the plan puts it.
    switch, switch_port = (neighbour.switch_or_id, neighbour.port) if neighbour else planned
    return Part(
        type="hca",
        node=port.node.name,
        rack=port.node.spec.rack,
        chassis_serial=port.node.chassis_serial,
        hca=port.label,
        model=port.model,
        part_number=port.part_number,
        serial=port.serial,
        firmware=port.firmware,
        slot=port.slot,
        pci=port.pci,
        guid=port.guid,
        mac=port.mac,
        netdev=if_known(lambda: port.netdev.name) or port.spec.netdev,
        switch=switch,
        switch_port=switch_port,
        cable_serial=port.cable_serial,
    )


def switch_part(place: SwitchPlace) -> Part:
    """A port stands for the cable in it."""
    kind: PartType = "cable" if place.port else "switch"
    return Part(type=kind, switch=place.switch, switch_port=place.port, guid=place.guid)
