import pytest
from support.node_samples import corpus

from railcheck.tools import Unreadable, dmidecode


@pytest.mark.parametrize(
    ("name", "slots"),
    [
        ("dell-dss7500", {"04": "PCIe Slot 2", "06": "PCIe Slot 4"}),
        (
            "hpe-bl460c-gen10",
            {"03": "NVMe Slot", "04": "NVMe Slot", "5c": "Mezzanine Slot 1", "d8": "Mezzanine Slot 2"},
        ),
        ("supermicro-6028r", {"02": "CPU1 SLOT1", "03": "CPU1 SLOT2", "04": "CPU1 SLOT3"}),
    ],
)
def test_slots(name, slots):
    server = dmidecode.parse(corpus(f"dmidecode/slots-{name}-excerpt.txt"))
    assert server.slots == {f"0000:{bus}:00.0": slot for bus, slot in slots.items()}


def test_an_address_that_two_slots_claim_names_neither():
    text = corpus("dmidecode/slots-dell-dss7500-excerpt.txt").replace("0000:06", "0000:04")
    assert dmidecode.parse(text).slots == {}


def test_identity_without_placeholders():
    server = dmidecode.parse(
        "Handle 0x0100, DMI type 1, 27 bytes\nSystem Information\n"
        "\tProduct Name: PowerEdge XE9680\n\tSerial Number: 7XK2Q34\n\n"
        "Handle 0x0300, DMI type 3, 22 bytes\nChassis Information\n\tSerial Number: Not Specified\n\n"
    )
    assert server == dmidecode.Server("PowerEdge XE9680", "7XK2Q34", None, {})


def test_without_root():
    with pytest.raises(Unreadable, match="Permission denied"):
        dmidecode.parse("# dmidecode 3.3\n/sys/firmware/dmi/tables/smbios_entry_point: Permission denied\n")
