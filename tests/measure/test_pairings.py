from collections import Counter
from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from railcheck.measure import pairings

seeded = settings(derandomize=True, deadline=None)
clusters = st.integers(2, 70).map(lambda count: [f"n{number}" for number in range(count)])


def nobody_twice(pairs):
    return max(Counter(node for pair in pairs for node in pair).values()) == 1


@seeded
@given(clusters)
def test_in_the_ring_each_node_sends_once_and_receives_once(nodes):
    rounds = pairings.ring(nodes)
    pairs = [pair for pairs in rounds for pair in pairs]
    assert len(rounds) == 2 + len(nodes) % 2
    assert all(map(nobody_twice, rounds))
    assert sorted(sender for sender, _ in pairs) == sorted(receiver for _, receiver in pairs) == sorted(nodes)
    assert len(nodes) == 2 or not any((b, a) in pairs for a, b in pairs)


@seeded
@given(clusters.filter(lambda nodes: len(nodes) > 2))
def test_the_tournament_has_every_pair_once_and_every_node_in_both_roles(nodes):
    rounds = pairings.tournament(nodes)
    pairs = [pair for pairs in rounds for pair in pairs]
    assert len(rounds) == len(nodes) - 1 + len(nodes) % 2
    assert all(map(nobody_twice, rounds))
    assert Counter(map(frozenset, pairs)) == Counter(map(frozenset, combinations(nodes, 2)))
    assert {sender for sender, _ in pairs} == {receiver for _, receiver in pairs} == set(nodes)


@seeded
@given(st.integers(2, 8), st.integers(1, 16))
def test_ring_partners_are_on_different_leaves(leaves, per_leaf):
    nodes = [f"{leaf}-{number}" for leaf in range(leaves) for number in range(per_leaf)]
    order = pairings.across_leaves(nodes, lambda node: node[0])
    assert sorted(order) == sorted(nodes)
    assert all(a[0] != b[0] for pairs in pairings.ring(order) for a, b in pairs)
