import base64
import re
from datetime import date

import pytest
from report import samples

from railcheck.judge.subject import Subject
from railcheck.measure.history import PastRun
from railcheck.report import signoff
from railcheck.report.results import ScopeUse, WaiverUse


@pytest.fixture
def show(browser, tmp_path):
    """Opens the results' page, and returns a function from a CSS selector to its elements."""

    def show(results):
        signoff.write(results, tmp_path / "index.html")
        browser.get((tmp_path / "index.html").as_uri())
        return lambda selector: browser.find_elements("css selector", selector)

    return show


def cells(elements):
    return sum(element.get_dom_attribute("d").count("M") for element in elements)


def test_the_first_screen_holds_verdict_marks_coverage_and_findings(show):
    find = show(samples.downtrained().model_copy(update={"simulated": True, "partial": True}))
    first = {
        "#verdict": "Rejected",
        ".stamp": "SIMULATED",
        ".coverage": "64 of 64",
        "#findings": "gpu03 mlx5_4",
    }
    for selector, words in first.items():
        element = find(selector)[0]
        assert words in element.text
        assert element.rect["y"] + element.rect["height"] < 700


def test_the_work_list_goes_by_rack_and_leads_to_evidence(show):
    results = samples.with_dead_node(samples.downtrained())
    results.findings.reverse()
    find = show(results)
    assert [heading.text for heading in find(".rack")] == ["Rack r1", "Rack r2"]
    assert "PCIe Slot 36" in find("#finding-2")[0].text
    links = [link.get_dom_attribute("href") for link in find("#finding-2 a")]
    assert [*links[:2], links[-1]] == ["./rma/gpu03-mlx5_4.zip", "tests.html?finding=2", "evidence/"]
    for summary in find("#finding-2 summary")[:2]:
        summary.click()
    assert "360 Gb/s" in find("#finding-2 table")[0].text
    assert "$ ib_write_bw -d mlx5_4" in find("#finding-2")[0].text
    for link in find("a[href^='#']"):
        assert find(link.get_dom_attribute("href"))


def test_the_heat_map_tells_slow_dead_and_unmeasured_ports_apart(show):
    dead = Subject("gpu01", "mlx5_0")
    results = samples.diagnosed(samples.run(speeds={samples.BAD_PORT: 0.25, dead: 0}), samples.BAD_PORT, dead)
    find = show(samples.with_dead_node(results, "gpu07"))
    counts = {
        style: cells(find(f"#heat-maps .wide path.{style}"))
        for style in ("bad", "mark", "dead", "unmeasured")
    }
    # Beside the dead node's 8 ports, gpu08 mlx5_0 met only that node and the dead port.
    assert counts == {"bad": 1, "mark": 1, "dead": 1, "unmeasured": 9}
    assert "Failed: gpu03 mlx5_4. No result: gpu01 mlx5_0." in find("#heat-maps")[0].text
    assert (len(find("#spreads .limit")), len(find("#collectives .ceiling"))) == (4, 2)
    assert not find("#pair-matrix")


def test_the_pair_matrix_shows_a_bad_node_as_a_row_and_a_column(show):
    find = show(samples.run(pairing="all", speeds={samples.BAD_PORT: 0.25}))
    assert cells(find("#pair-matrix figure path.bad")) == 14


@pytest.mark.parametrize(
    ("make", "change", "signable", "words"),
    [
        (samples.run, {}, True, "pod-a is accepted"),
        (samples.run, {"simulated": True}, False, "was simulated"),
        (samples.downtrained, {"interrupted": "Ctrl-C"}, False, "was interrupted"),
        (lambda: samples.with_dead_node(samples.run()), {}, False, "75 checks could not be made"),
        (samples.downtrained, {}, True, "pod-a is not accepted"),
        (lambda: samples.with_dead_node(samples.downtrained()), {}, True, "there may be more faults"),
    ],
)
def test_who_may_sign_what(show, make, change, signable, words):
    find = show(make().model_copy(update=change))
    assert words in find("#signature")[0].text
    assert bool(find(".signer")) == signable


def test_a_partial_run_is_signed_only_for_what_it_covers(show):
    results = samples.run()
    results.partial = True
    results.partial_reasons = ["40 of the inventory's 333 checks were selected (--nodes=gpu[03-04])."]
    for node in results.nodes:
        node.tested = node.name in ("gpu03", "gpu04")
    block = show(results)("#signature")[0].text
    assert block.startswith("Return to service")
    assert results.partial_reasons[0] in block
    assert "It covers only these. Nodes: gpu[03-04]." in block


def test_exceptions_and_provenance_are_on_the_page(show):
    results = samples.with_dead_node(samples.run())
    results.resumed_from, results.baseline = "run-a", "run-c"
    results.history = [
        PastRun(name="run-a", started=results.started, verdict="REJECTED"),
        PastRun(name="run-b", kind="resume", started=results.started),
    ]
    results.checks[0].notes = ["passed on retest"]
    results.nodes[1].undeclared_active_ports = ["mlx5_9"]
    results.out_of_scope = [ScopeUse(check="test_acs*", nodes=None, reason="virtual machines", checks=8)]
    waiver = {"nodes": None, "hca": None, "reason": "on order", "owner": "ops", "expires": date(2026, 1, 31)}
    results.waivers = [WaiverUse(check="test_*", state=s, checks=0, **waiver) for s in ("expired", "unused")]
    results.measurements[0].value = 391.5
    results.measurements.append(samples.transfer("write", *results.measurements[0].subjects, 98.5, "earlier"))
    find = show(results)
    exceptions, page = find("#exceptions")[0].text, find("main")[0].text
    assert exceptions.count("no answer on port 22") == 1
    for words in ("passed on retest", "gpu02 mlx5_9", "virtual machines", "expired, not applied", "unused"):
        assert words in exceptions
    for words in ("Resumed from run-a", "which was REJECTED", "baseline run-c", "railcheck's default"):
        assert words in page
    assert "98.5 Gb/s 391.5 Gb/s" in find("#repeated")[0].text
    assert "28.39.1002" in find("#equipment")[0].text
    assert "MT230002X004" in find("#serials")[0].text


def test_a_run_that_ended_before_anything_was_read_has_a_page(show):
    results = samples.run(1, rails=0).model_copy(
        update={"checks": [], "measurements": [], "verdict": "incomplete", "usable_nodes": ""}
    )
    assert "no check passed" in show(results)("#signature")[0].text


def test_text_from_nodes_stays_text(show, tmp_path):
    find = show(samples.hostile())
    assert not find("img, script, [onerror], [src]")
    assert find("h1")[0].text.startswith("<img src=x onerror=alert(1)>")
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", (tmp_path / "index.html").read_text("utf-8"))


def test_it_prints_to_a_few_pages(show, browser):
    show(samples.downtrained())
    assert 2 <= len(re.findall(rb"/Type /Page\b", base64.b64decode(browser.print_page()))) <= 6


def test_128_nodes_with_thousands_of_failures_stay_small_and_quick(browser, tmp_path):
    ports = [Subject(f"gpu{node:03}", f"mlx5_{rail}") for node in range(1, 129) for rail in range(8)]
    results = samples.diagnosed(samples.run(128, static=20, speeds=dict.fromkeys(ports, 0.5)), *ports)
    assert len(results.checks) > 24_000
    signoff.write(results, tmp_path / "index.html")
    assert (tmp_path / "index.html").stat().st_size < 5_000_000

    # The browser's processor time, since the clock would measure whatever else the machine is doing.
    browser.get("about:blank")
    browser.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
    browser.get((tmp_path / "index.html").as_uri())
    assert browser.execute_script("return document.body.scrollHeight") > 0
    metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    assert 0.01 < next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration") < 2
