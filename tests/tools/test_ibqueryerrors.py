import pytest
from support.shared import CHECKOUT

from railcheck.tools import Unreadable, ibqueryerrors


def captured(name):
    return (CHECKOUT / "tests/captures/ibsim" / name).read_text()


def test_a_port_with_errors_is_keyed_by_guid_and_port():
    report = ibqueryerrors.parse(captured("erroring-link.ibqueryerrors.txt"))
    assert report.counts["0200aa0000000200", 33] == {
        "SymbolErrorCounter": 60000,
        "LinkDownedCounter": 200,
        "PortRcvErrors": 5000,
    }
    assert report.complete


def test_output_that_lost_a_line_is_never_whole_and_different():
    text = captured("erroring-link.ibqueryerrors.txt")
    lines, whole = text.splitlines(keepends=True), ibqueryerrors.parse(text)
    for lost in range(len(lines)):
        try:
            report = ibqueryerrors.parse("".join(lines[:lost] + lines[lost + 1 :]))
        except Unreadable:
            continue
        assert report == whole or not report.complete


def test_without_a_subnet_manager():
    with pytest.raises(Unreadable, match="no summary"):
        ibqueryerrors.parse(captured("no-sm.ibqueryerrors.err"))
