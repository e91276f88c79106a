import pytest

from railcheck.tools import Unreadable, containers, direct

ROW = '{"event": "row", "bytes": 1048576, "seconds": 0.001, "wrong": 0}\n'


def test_a_line_that_was_cut_short_is_left_out():
    assert len(direct.parse(ROW + ROW[:-1]).every(direct.Row)) == 1


def test_a_time_of_zero_is_no_figure():
    with pytest.raises(Unreadable):
        direct.parse(ROW.replace("0.001", "0"))


def test_only_a_whole_id_is_relayed():
    assert direct.parse_id(f'{{"event": "id", "id": "{"ab" * 128}"}}') == "ab" * 128
    assert direct.parse_id(f'{{"event": "id", "id": "{"ab" * 127}"}}') is None


@pytest.mark.parametrize(
    ("collective", "busbw"), [("all_reduce", 1.75), ("all_gather", 0.875), ("alltoall", 0.875)]
)
def test_busbw_is_that_of_nccl_tests(collective, busbw):
    assert direct.busbw(collective, 8, 10**9, 1.0) == busbw


def test_the_registrys_digest_comes_before_the_images_id():
    assert containers.parse_digest(f"tools@sha256:{'a' * 64} sha256:{'b' * 64}\n") == f"sha256:{'a' * 64}"
    assert containers.parse_digest("b" * 64) == f"sha256:{'b' * 64}"
