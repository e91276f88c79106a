"""What a vendor asks first, for the first page of a bundle."""

from collections.abc import Iterator

from railcheck.diagnose.results import Finding
from railcheck.judge.facts import Node, keys
from railcheck.judge.facts.caching import if_known


def server_of(node: Node) -> dict[str, str]:
    def read(path: str) -> str | None:
        return if_known(lambda: node.evidence.file(path).strip())

    release = dict(line.partition("=")[::2] for line in (read(keys.OS_RELEASE) or "").splitlines())
    software = if_known(lambda: node.software) or {}
    facts = {
        "Make": read(keys.VENDOR),
        "Model": node.product,
        "Serial": node.chassis_serial,
        "BIOS": read(keys.BIOS),
        "OS": release.get("PRETTY_NAME", "").strip('"'),
        "Kernel": software.get("kernel"),
        "OFED": software.get("ofed"),
    }
    facts |= {"GPU driver": software.get("driver")} if node.expect.gpus else {}
    return {label: value or "not read" for label, value in facts.items()}


def notes_for(finding: Finding) -> Iterator[str]:
    part = finding.parts[0]
    if part.type in ("hca", "gpu") and not part.serial:
        yield "The serial is unknown: neither the part nor a --baseline gives it. Read it from the label."
    if part.type == "cable":
        unknown = "" if part.serial else " It gave no serial, so read that from its label."
        yield f"The part is the module or cable in this port.{unknown} Only the switch can read its far end."
    if part.type == "switch":
        yield "The switch's model, serial and logs can be read only on the switch."
    if part.type == "gpu" or finding.cause in ("gpu-missing", "nvlink-slow", "nccl-wrong-values"):
        yield "NVIDIA will ask for a Field Diagnostic log. The server's vendor supplies that tool."
