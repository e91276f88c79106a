import random

import pytest
from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet

from railcheck.inventory.ranges import expand, fold


@pytest.mark.parametrize(
    ("expression", "names"),
    [
        ("gpu[08-10]", "gpu08 gpu09 gpu10"),
        ("b, a, b", "b a"),
        ("gpu[3,1-2]!gpu1", "gpu3 gpu2"),
        ("r[1-2]n[1-3/2].pod", "r1n1.pod r1n3.pod r2n1.pod r2n3.pod"),
        ("@group,$(x)", "@group $(x)"),
    ],
)
def test_expand_keeps_the_written_order(expression, names):
    assert expand(expression) == names.split()


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("", "has an empty name"),
        ("a,,b", "has an empty name"),
        ("gpu[01-04", "has an unmatched bracket"),
        ("gpu[01:04]", "is not a range of numbers"),
        ("gpu[1-4/0]", "is not a range of numbers"),
        ("gpu[4-1]", "counts down"),
        ("gpu[01-4]", "pads its ends differently"),
        ("gpu[01-04]!gpu3", "excludes gpu3, which it does not include"),
        ("a!a", "leaves no node"),
        ("gpu[1-99999999999]", "names more than 16,384 nodes"),
        ("a[1-999]b[1-999]c[1-999]", "names more than 16,384 nodes"),
        ("a" * 300, "is longer than 253 characters"),
    ],
)
def test_expand_refuses(expression, message):
    with pytest.raises(ValueError, match=message):
        expand(expression)


@pytest.mark.parametrize(
    ("names", "folded"),
    [
        ("", ""),
        ("gpu03 gpu01 gpu02 gpu07 gpu01 login", "gpu[01-03,07],login"),
        ("mlx5_0 mlx5_1", "mlx5_[0-1]"),
        ("n1.dc2 n2.dc2", "n[1-2].dc2"),
        ("@all a[1-99999999999] %s", "%s,@all,a[1-99999999999]"),
    ],
)
def test_fold(names, folded):
    assert fold(names.split()) == folded


@pytest.mark.parametrize("pattern", ["gpu[0001-2048]", "r[1-32]n[01-64]", "n[1-120,001-120,01-09]"])
def test_folded_names_expand_again_here_and_in_clustershell(pattern):
    everything = expand(pattern)
    names = set(random.Random(1).sample(everything, len(everything) // 2))
    assert set(expand(fold(names))) == names
    assert set(NodeSet(fold(names), resolver=RESOLVER_NOGROUP)) == names
