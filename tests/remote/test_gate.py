import threading
import time
from concurrent.futures import ThreadPoolExecutor

from railcheck.remote.gate import Gate


def test_long_line_does_not_widen_the_gate():
    gate, inside = Gate(3, patience_s=0.5), set()

    def take_turn(number):
        with gate.turn():
            inside.add(number)
            time.sleep(0.05)
            count = len(inside)
            inside.remove(number)
        return count

    with ThreadPoolExecutor(40) as pool:
        assert max(pool.map(take_turn, range(40))) == 3


def test_dead_nodes_do_not_hold_up_the_line():
    gate, all_inside = Gate(2, patience_s=0.05), threading.Barrier(6, timeout=5)

    def take_turn(_):
        with gate.turn():
            return all_inside.wait()

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(take_turn, range(6))) == list(range(6))
