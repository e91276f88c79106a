import pytest

from railcheck.tools import Unreadable, ping

LOST = "3 packets transmitted, 0 received, +3 errors, 100% packet loss, time 410ms\n"
LOCAL = "ping: local error: message too long, mtu=1500\n"


@pytest.mark.parametrize(("peer", "family", "size"), [("10.0.0.2", "-4", 4172), ("fd00::2", "-6", 4152)])
def test_the_packet_fills_the_mtu(peer, family, size):
    command = " ".join(ping.argv("eth2", peer, 4200))
    assert command.startswith(f"ping {family} ")
    assert command.endswith(f"-M do -s {size} -I eth2 {peer}")


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("3 packets transmitted, 2 received, 33.3333% packet loss, time 402ms\n", "replied"),
        (LOST, "no-reply"),
        (LOST + LOCAL, "too-big-locally"),
        (LOST + "ping: sendmsg: Message too long\n", "too-big-locally"),
        ("From 10.0.0.1 icmp_seq=1 Frag needed and DF set (mtu = 1500)\n" + LOST + LOCAL, "no-reply"),
        ("ping: connect: Network is unreachable\n", "no-reply"),
    ],
)
def test_results(text, result):
    assert ping.parse(text) == result


def test_a_ping_that_never_ran_says_nothing_of_the_path():
    with pytest.raises(Unreadable, match="not permitted"):
        ping.parse("ping: socket: Operation not permitted\n")
