"""Whether congestion control and flow control worked at a port while several ports sent to one."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from railcheck.judge.catalogue.perftest import INCAST
from railcheck.judge.checking import (
    NOT_MADE,
    Failure,
    NotApplicable,
    NotChecked,
    cite_runs,
    expect_at_most,
    expect_each,
    expect_that,
    note,
    record_value,
)
from railcheck.judge.congestion import CNPS_IGNORED, CNPS_OBEYED, CNPS_SENT, MARKS, Rise
from railcheck.judge.facts import Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.records import Request
from railcheck.judge.switch_fault import SwitchFailure, SwitchFault, SwitchPlace
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.measurement import Measurement, suspects_of

_ECN_OFF, _PFC_OFF = "ecn-off", "roce-flow-control-off"


class _Incast(NamedTuple):
    senders: list[Rise]
    receiver: Rise
    is_hindered: bool
    """The transfers have proved one of its ports or leaves faulty, which explains a lack of congestion."""

    def require_congestion(self) -> None:
        if not (self.receiver.of(MARKS) or any(each.resent or each.pauses for each in self.senders)):
            raise _uncongested("no packet was marked, paused or lost, so the load made no congestion", [self])


def _uncongested(message: str, incasts: Iterable[_Incast]) -> NotChecked:
    return NotChecked(
        message, cause=NOT_MADE if any(each.is_hindered for each in incasts) else "no-congestion"
    )


class Congestion:
    """`requests` are those in which the port sends or receives."""

    def __init__(self, judged: JudgedRun, requests: Sequence[Request]) -> None:
        self._judged = judged
        self._requests = requests

    def expect_congestion_control(self, port: Port) -> None:
        """Its leaf marks what queues up for it, it answers marks with CNPs, and it obeys those it gets."""
        __tracebackhide__ = True
        expect_each([partial(self._expect_cnps_sent, port), partial(self._expect_cnps_obeyed, port)])

    def expect_flow_control(self, port: Port) -> None:
        """Where the fabric is meant to be lossless, it is paused rather than made to send again."""
        __tracebackhide__ = True
        sent, qos = self._sent_by(port), port.node.expect.qos
        if not (qos and qos.pfc) and all(own.pauses is None for own, _ in sent):
            if if_known(lambda: port.is_mellanox):
                raise NotApplicable("the port has PFC off, and `expect.qos.pfc` does not ask for it")
            raise sent[0][0].lacks("pause counters")
        expect_each([partial(self._expect_no_discards, port), partial(self._expect_paused, port)])

    def _expect_cnps_sent(self, port: Port) -> None:
        __tracebackhide__ = True
        incast = self._received_by(port)
        incast.require_congestion()
        if not (marks := incast.receiver.of(MARKS)):
            told = "packets were paused or lost, but none was marked; the traffic's class may also lack ECN"
            raise self._at_leaf(port, _ECN_OFF, f"on the way to {port.label}, {told}")
        cnps = incast.receiver.of(CNPS_SENT)
        record_value("CNPs sent", cnps, None)
        expect_that(cnps > 0, "the port received packets with ECN marks, and sent no CNP", cause=_ECN_OFF)
        note(f"It received {marks:,} marked packets")

    def _expect_cnps_obeyed(self, port: Port) -> None:
        __tracebackhide__ = True
        sent = self._sent_by(port)
        if any(own.of(CNPS_OBEYED) for own, _ in sent):
            return
        expect_that(
            not any(own.of(CNPS_IGNORED) for own, _ in sent), "the port ignored every CNP", cause=_ECN_OFF
        )
        if any(incast.receiver.of(CNPS_SENT) for _, incast in sent):
            raise Failure(
                "its receivers sent CNPs, and none reached the port", cause=_ECN_OFF, suspected=True
            )
        raise _uncongested("none of its receivers sent a CNP to obey", (incast for _, incast in sent))

    def _expect_no_discards(self, port: Port) -> None:
        __tracebackhide__ = True
        own = self._received_by(port).receiver
        expect_that(
            not own.pause_storms, "the port stalled, and sent a storm of pauses", cause="packets-lost"
        )
        self._expect_few(port, "packets that the port discarded", own.discards, cause=_PFC_OFF)

    def _expect_paused(self, port: Port) -> None:
        __tracebackhide__ = True
        sent = self._sent_by(port)
        own = max((own for own, _ in sent), key=lambda rise: rise.resent)
        try:
            self._expect_few(port, "packets sent again", own.resent, cause=_PFC_OFF)
        except Failure as failure:
            if own.pauses is None:
                raise Failure(f"{failure}, and the port has PFC off", cause=_PFC_OFF) from None
            if own.pauses:
                message = f"{failure}, though the port was paused: they were lost further on"
                raise Failure(message, cause=_PFC_OFF, suspected=True) from None
            raise self._at_leaf(port, _PFC_OFF, f"{port.label} lost packets, and was never paused") from None
        if own.pauses is None:
            raise own.lacks("pause counters")
        sent[0][1].require_congestion()
        note(f"It was paused {sum(each.pauses or 0 for each, _ in sent):,} times")

    def _expect_few(self, port: Port, what: str, count: int, *, cause: str) -> None:
        __tracebackhide__ = True
        if (limit := port.node.limits.retransmissions) is None:
            raise NotApplicable("limits.retransmissions is off")
        source = port.node.platform.limit_sources["retransmissions"]
        expect_at_most(f"the number of {what}", count, limit, cause=cause, source=source)

    def _at_leaf(self, port: Port, cause: str, message: str) -> Failure:
        if leaf := self._judged.readiness.leaf((port.node.name, port.spec.rail or 0)):
            return SwitchFailure([SwitchFault(cause, message, (SwitchPlace(leaf),), suspected=True)])
        return Failure(f"{message}; look at its switch", cause=cause, suspected=True)

    def _received_by(self, port: Port) -> _Incast:
        return self._incasts([each for each in self._requests if each.nodes[-1] == port.node.name], port)[0]

    def _sent_by(self, port: Port) -> list[tuple[Rise, _Incast]]:
        incasts = self._incasts([each for each in self._requests if each.nodes[-1] != port.node.name], port)
        return [(own, incast) for incast in incasts for own in incast.senders if own.port is port]

    def _incasts(self, requests: Sequence[Request], port: Port) -> list[_Incast]:
        """Those that ran to their end with this port, or those that stood in for them. Never none."""
        judged, name, found = self._judged, port.node.name, []
        roles = {(each.nodes[-1] == name, each.rails[0]) for each in requests}
        stand_ins = judged.sound_schedule.requests_of(INCAST, name)
        for request in dict.fromkeys(
            [*requests, *(r for r in stand_ins if (r.nodes[-1] == name, r.rails[0]) in roles)]
        ):
            whole = (each for each in judged.attempts(request) if judged.result(each).value is not None)
            if (attempt := next(whole, None)) and name in attempt.readings:
                cite_runs([attempt.run])
                ends = (end for end in request.ends if end[0] in attempt.readings)
                *senders, receiver = (
                    Rise(judged.readiness.port(end), attempt.readings[end[0]]) for end in ends
                )
                found.append(_Incast(senders, receiver, suspects_of(judged).explains(request)))
        if not found:
            try:
                Measurement(judged, requests).expect_no_fault()
            except Failure as failure:
                raise NotChecked(
                    f"the load did not run: {failure}", cause=failure.cause, at=failure.at
                ) from None
            raise NotChecked(
                "the port's own transfers are faulty, so it was left out as a sender", cause=NOT_MADE
            )
        return found
