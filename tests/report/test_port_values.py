from report import samples
from report.samples import BAD_PORT

from railcheck.diagnose.results import Part
from railcheck.judge.subject import Subject
from railcheck.report.port_values import port_values

A, B, C, D = (Subject(f"gpu0{index}", "mlx5_0") for index in range(1, 5))


def values(*attempts):
    results = samples.run(4, rails=1)
    results.measurements = [samples.transfer("write", *attempt) for attempt in attempts]
    return {port: found.worst_direction.value for port, found in port_values(results)["write"].items()}


def test_a_retest_clears_the_partner_of_a_port_that_is_slow_one_way():
    found = values((A, B, 100), (B, C, 390), (D, A, 385), (A, C, 388, "retest"), (D, B, 101, "retest"))
    assert found == {A: 385, B: 101, C: 390, D: 385}


def test_a_direction_without_a_result_makes_the_port_dead():
    assert values((A, B, None), (B, C, 390))[B] is None


def test_earlier_attempts_do_not_count():
    assert values((A, B, 395, "earlier"), (A, B, 100)) == {A: 100, B: 100}


def test_the_lowest_latency_is_the_best():
    results = samples.run(4, rails=1)
    attempts = [(A, B, 9.0), (A, C, 2.0), (D, A, 3.0)]
    results.measurements = [samples.transfer("latency", *attempt) for attempt in attempts]
    assert port_values(results)["latency"][A].worst_direction.value == 3.0


def test_a_finding_clears_partners_in_benchmarks_that_were_not_retested():
    results = samples.downtrained()
    everyone = [Part(type="node", node=node.name) for node in results.nodes]
    results.findings.append(results.findings[0].model_copy(update={"parts": everyone}))
    assert [port for port, found in port_values(results)["read"].items() if not found.worst_direction.ok] == [
        BAD_PORT
    ]
