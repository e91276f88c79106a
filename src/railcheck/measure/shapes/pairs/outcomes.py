"""What the transfers of one benchmark show about ports and leaves."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from railcheck.judge.records import End, Request

SENDER, RECEIVER = 0, 1
Role = int
"""An index into `Request.ends`. A port can be good in one role and bad in the other."""


class PairOutcomes:
    def __init__(
        self,
        passes: Iterable[Request],
        failures: list[Request],
        leaf: Callable[[End], str | None],
        run_of: Callable[[Request], float],
        *,
        fills_links: bool,
    ) -> None:
        self.fills_links = fills_links
        self.leaf = leaf
        self.failures = failures
        self.good: set[tuple[End, Role]] = set()
        self.crossed: dict[tuple[str | None, Role], float] = {}
        """Leaves whose uplinks have carried a good transfer, each with the first run in which they did."""
        for transfer in passes:
            across = self.crosses_leaves(transfer)
            for role, end in enumerate(transfer.ends):
                self.good.add((end, role))
                if across:
                    self.add_crossing((leaf(end), role), run_of(transfer))
        self.working_leaves = {leaf(end) for end, _ in self.good}
        self.working_rails = {rail for (_, rail), _ in self.good}
        self.failed: defaultdict[End, list[tuple[Role, End]]] = defaultdict(list)
        """For each port, its role and partner in each failure."""
        for transfer in failures:
            sender, receiver = transfer.ends
            self.failed[sender].append((SENDER, receiver))
            self.failed[receiver].append((RECEIVER, sender))
        self._failed_in = {transfer.ends: run_of(transfer) for transfer in failures}

    def add_crossing(self, uplinks: tuple[str | None, Role], run: float) -> None:
        self.crossed[uplinks] = min(run, self.crossed.get(uplinks, run))

    def crosses_leaves(self, transfer: Request) -> bool:
        sender, receiver = map(self.leaf, transfer.ends)
        return bool(sender and receiver and sender != receiver)

    def is_good(self, end: End, role: Role) -> bool:
        return (end, role) in self.good

    def witnesses(self, end: End) -> set[End]:
        """Good partners that this port failed with, over a path known to work, in a role it never passed."""
        return {
            partner
            for role, partner in self.failed.get(end, ())
            if not self.is_good(end, role)
            and self.is_good(partner, 1 - role)
            and self._path_works(end, role, partner)
        }

    def leaf_witnesses(self, end: End, fails_within: bool) -> set[End]:
        """Good partners on other leaves that this port failed with.

        The partner's own uplinks must be known to work, unless this port's leaf fails within itself too.
        """
        return {
            partner
            for role, partner in self.failed.get(end, ())
            if self.leaf(partner) != self.leaf(end)
            and self.is_good(partner, 1 - role)
            and (fails_within or (self.leaf(partner), 1 - role) in self.crossed)
        }

    def _path_works(self, end: End, role: Role, partner: End) -> bool:
        own, other = self.leaf(end), self.leaf(partner)
        if not own or not other or own == other:
            return True
        # A switch is mended without a trace on any node, so a later run's pass does not speak for it.
        run = self._failed_in[(end, partner) if role == SENDER else (partner, end)]
        uplinks = ((own, role), (other, 1 - role))
        return all(each in self.crossed and self.crossed[each] <= run for each in uplinks)
