"""One plan, in each form that an installer may deliver it."""

import datetime
import zipfile

import openpyxl
import pytest

INFINIBAND = {"link_layer: ethernet": "link_layer: infiniband", "mtu: 4200": "mtu: 4096"}
HEADER = ["node", "hca", "switch", "port"]
HOSTS = [
    ["gpu01", "mlx5_0", "Süd-leaf0", 1],
    ["gpu01", "mlx5_1", "leaf1", 1],
    ["gpu02", "mlx5_0", "Süd-leaf0", 2],
    ["gpu02", "mlx5_1", "leaf1", 17],
]
UPLINKS = [["Süd-leaf0", 34, "spine", 1], ["leaf1", 33, "spine", 2]]
PLAIN = [HEADER, *HOSTS, *UPLINKS]


def turned(rows):
    return [[*row[2:], *row[:2]] for row in rows]


def by_cage(rows, form):
    def cage(number):
        return form.format((number + 1) // 2, 2 - number % 2)

    return [[cage(cell) if isinstance(cell, int) else cell for cell in row] for row in rows]


def as_csv(site, rows, encoding="utf-8", separator=",", named=True):
    text = "".join(separator.join(map(str, row)) + "\r\n" for row in rows)
    (site.folder / "plan.csv").write_bytes(text.encode(encoding))
    return "cabling: plan.csv" + f"\ncabling_encoding: {encoding}" * named


def as_workbook(site, sheets, merged=(), hidden=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    for cells in merged:
        book.worksheets[0].merge_cells(cells)
    book.save(site.folder / "plan.xlsx")
    return "cabling: plan.xlsx"


def cables(site, key):
    inventory = site.load(key, INFINIBAND)
    ports = [port for node in inventory.nodes.values() for port in node.rails]
    return [port.cable for port in ports], set(map(frozenset, inventory.uplinks))


SWITCH_SIDE = [
    ["Switch", "Port", "Device", "Device Port"],
    ["leaf1", 2, "", ""],
    ["leaf1", 3, "spare", "-"],
    *turned(HOSTS),
    *UPLINKS,
    *turned(UPLINKS),
]
FORMS = {
    "windows-1252": lambda site: as_csv(site, PLAIN, "windows-1252", ";"),
    "utf-16": lambda site: as_csv(site, PLAIN, "UTF-16", "\t"),
    "from the switch": lambda site: as_csv(site, SWITCH_SIDE),
    "from either end": lambda site: as_csv(
        site,
        [
            ["Cable", "Source Device", "Source Port", "Length", "Destination Device", "Destination Port"],
            *([7, *row[:2], "3 m", *row[2:]] for row in (*HOSTS[:2], *turned(HOSTS[2:]), *UPLINKS)),
        ],
    ),
    "by cage": lambda site: as_csv(site, by_cage(PLAIN, "1/{}/{}")),
    "by cage, short": lambda site: as_csv(site, by_cage(PLAIN, "{}/{}")),
    "by cage, as NVOS": lambda site: as_csv(site, by_cage(PLAIN, "sw{}p{}")),
    "workbook": lambda site: as_workbook(site, {"Plan": PLAIN}),
    "title, merged and empty rows": lambda site: as_workbook(
        site,
        {"Plan": [["Hall 2"], [], HEADER, *HOSTS[:2], [], ["Rack B"], *HOSTS[2:], *UPLINKS]},
        merged=("A1:D1", "A4:A5", "A7:D7", "A8:A9"),
    ),
    "several sheets": lambda site: as_workbook(
        site,
        {
            "Cover": [["Revision", 3]],
            "Rack A": [HEADER, *HOSTS[:2]],
            "Rack B": [HEADER, *HOSTS[2:]],
            "Uplinks": [["Leaf", "Leaf port", "Spine", "Spine port"], *UPLINKS],
            "By switch": SWITCH_SIDE,
            "Old": [HEADER, ["gpu01", "mlx5_0", "leaf9", 9]],
        },
        hidden=["Old"],
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_plan(site, form):
    hosts, uplinks = plain = cables(site, as_csv(site, PLAIN, named=False))
    assert [(cable.switch, int(cable.port)) for cable in hosts] == [tuple(row[2:]) for row in HOSTS]
    assert frozenset({("Süd-leaf0", "34"), ("spine", "1")}) in uplinks
    assert cables(site, FORMS[form](site)) == plain


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16"])
def test_an_encoding_is_never_guessed(site, encoding):
    assert "`cabling_encoding: windows-1252`" in site.refusal(as_csv(site, PLAIN, encoding, named=False))


def test_an_unknown_encoding(site):
    assert "cabling_encoding: 'hex' is not an encoding" in site.refusal("cabling_encoding: hex")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["gpu01", "mlx5_0", "leaf1", 9], "2: hca: gpu01 mlx5_0 is already on line 2 of 'Plan'."),
        (["leaf1", 1, "spine", 9], "2: port: leaf1 1 is already on line 3 of 'Plan'."),
        (["leaf1", 33, "spine", 9], "2: port: leaf1 33 is already on line 7 of 'Plan'."),
        (["leaf1", 9, "gpu9", "mlx5_0"], "2: node: 'gpu9' is not in the inventory."),
        (["leaf1", "1/9/2/1", "spine", 9], "2: port: '1/9/2/1' has no number without the switch's own"),
        (
            ["leaf1", datetime.date(2026, 1, 2), "spine", 9],
            "2: port: '2026-01-02 00:00:00' looks like a date.",
        ),
        (["leaf1", 40, "spine"], "2: port: the cell is empty."),
    ],
)
def test_what_is_ambiguous_gets_its_sheet_and_row(site, row, message):
    refusal = site.refusal(as_workbook(site, {"Plan": PLAIN, "More": [HEADER, row]}), INFINIBAND)
    assert refusal.startswith(f"plan.xlsx['More']:{message}")


def test_a_sheet_with_most_of_a_header_is_not_passed_over(site):
    key = as_workbook(site, {"Plan": PLAIN, "More": [["Title"], ["node", "hca", "switch", "socket"]]})
    assert site.refusal(key).startswith("plan.xlsx['More']:2: no column is headed port.")


def test_too_many_columns_that_could_be_an_end(site):
    refusal = site.refusal(as_csv(site, [["Leaf", "Leaf port", "Spine", "Spine port", "Core"]]))
    assert "could each be an end of the cable" in refusal


def test_the_uplinks_of_an_ethernet_fabric_are_taken_and_not_kept(site):
    assert site.load(as_csv(site, PLAIN)).uplinks == ()


def test_a_file_that_is_no_workbook(site):
    (site.folder / "plan.xlsx").write_text("node,hca,switch,port")
    assert "this is not a readable workbook" in site.refusal("cabling: plan.xlsx")


def test_a_workbook_that_unpacks_to_too_much(site):
    with zipfile.ZipFile(site.folder / "plan.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings.xml", bytes(129 * 2**20))
    assert "unpacks to over 128 MiB" in site.refusal("cabling: plan.xlsx")
