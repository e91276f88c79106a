import pytest
from support.node_samples import corpus

from railcheck.tools import Unreadable, mlnx_qos


def test_trust_pfc_and_dscp_map():
    qos = mlnx_qos.parse(corpus("mlnx_qos/trust-dscp-pfc-prio3.txt"))
    assert qos == mlnx_qos.Qos("dscp", frozenset({3}), {dscp: dscp // 8 for dscp in range(64)})


def test_the_buffer_row_is_not_read_as_pfc():
    text = corpus("mlnx_qos/trust-dscp-pfc-prio5-excerpt.txt")
    assert mlnx_qos.parse(text).pfc_priorities == {5}
    assert mlnx_qos.parse(text.replace("buffer      0", "buffer      1")).pfc_priorities == {5}


def test_a_port_without_qos():
    with pytest.raises(Unreadable, match="not supported"):
        mlnx_qos.parse("Priority trust state is not supported on your system\n")
