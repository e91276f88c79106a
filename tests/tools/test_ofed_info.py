import pytest
from support.node_samples import corpus

from railcheck.tools import Unreadable, ofed_info


def test_doca_ofed():
    assert ofed_info.parse(corpus("ofed_info/ofed-internal-5.0.txt")) == "5.0-1.0.0.0"


def test_mlnx_ofed():
    assert ofed_info.parse("MLNX_OFED_LINUX-5.3-1.0.5.0:\n") == "5.3-1.0.5.0"


def test_half_a_version_is_refused():
    with pytest.raises(Unreadable):
        ofed_info.parse("MLNX_OFED_LINUX-5.3-1.0")
