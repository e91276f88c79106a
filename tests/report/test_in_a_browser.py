"""Whole runs' pages in Chromium: on a desktop, on a phone and in print."""

import os
from pathlib import Path

import pytest
from selenium.webdriver.support.wait import WebDriverWait
from support.rehearsal import write_inventory
from support.runs import run

DOWNTRAINED = "--fault=pcie-downtrain@gpu03/mlx5_1"
VIEWS = {"desktop": (1280, "screen"), "phone": (390, "screen"), "print": (700, "print")}
"""An A4 sheet is 700 pixels wide between its margins."""
MISFITS = Path(__file__).with_name("misfits.js").read_text()
INTERRUPTS = """
import os, signal

def test_stops_the_run():
    os.kill(os.getpid(), signal.SIGTERM)

def test_never_reached():
    assert False
"""


def healthy(folder):
    return run(write_inventory(folder))


def faulty(folder):
    others = ("gpu-ecc-errors@gpu01/gpu2", "miscabled-rail@gpu05/mlx5_0", "hca-slow@gpu06/mlx5_0")
    excluded = [{"nodes": "gpu08", "reason": "dead on arrival"}]
    inventory = write_inventory(folder, 8, leaves=2, excluded=excluded)
    return run(inventory, DOWNTRAINED, *(f"--fault={each}" for each in others))


def interrupted(folder):
    (folder / "test_site.py").write_text(INTERRUPTS)
    done = run(write_inventory(folder, site_checks=["test_site.py"]), DOWNTRAINED)
    assert done.exit_code == 2
    return done


def waived(folder):
    waiver = {"check": "test_pcie_link", "nodes": "gpu03", "reason": "a riser is on its way", "owner": "ops"}
    inventory = write_inventory(folder, 6, waivers=[waiver | {"expires": "2099-01-01"}])
    done = run(inventory, DOWNTRAINED, "--fault=gpu-ecc-errors@gpu01/gpu2")
    assert done.results["waived_findings"]
    return done


def resumed(folder):
    inventory = write_inventory(folder)
    first = run(inventory, DOWNTRAINED, "--fault=hca-slow@gpu01/mlx5_0")
    return run(inventory, f"--resume={first.folder}", DOWNTRAINED, "--fault=part-replaced@gpu01/mlx5_0")


def all_pairs(folder):
    return run(write_inventory(folder, 8, gpus=False), "--pairs=all", DOWNTRAINED)


def of_256_nodes(folder):
    inventory = write_inventory(folder, 256, gpus=False, leaves=8)
    return run(inventory, "-k", "test_write or test_pcie_link", "--fault=pcie-downtrain@gpu203/mlx5_1")


@pytest.fixture
def view(browser):
    def view(name):
        width, media = VIEWS[name]
        metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})

    yield view
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})


def shown_rows(browser):
    script = """return [...document.querySelectorAll(".results-table-row")]
        .filter((row) => row.checkVisibility()).map((row) => row.querySelector(".col-testId").textContent)"""
    return WebDriverWait(browser, 60).until(lambda _: browser.execute_script(script))


@pytest.mark.parametrize("make", [healthy, faulty, interrupted, waived, resumed, all_pairs, of_256_nodes])
def test_a_finding_leads_to_its_raw_output_and_no_text_is_cut(browser, view, tmp_path, make):
    done = make(tmp_path)
    findings = list(enumerate(done.results["findings"], 1))
    assert bool(findings) is (make is not healthy)

    def expect_fit(page):
        if folder := os.environ.get("RAILCHECK_SCREENSHOTS"):
            browser.save_screenshot(f"{folder}/{make.__name__}-{page}.png")
        assert browser.execute_script(MISFITS) == [], page

    for name in VIEWS:
        view(name)
        browser.get((done.folder / "index.html").as_uri())
        browser.execute_script('document.querySelectorAll("details").forEach((each) => (each.open = true))')
        expect_fit(f"index-{name}")
        if findings:
            number, finding = next(each for each in findings if each[1]["kind"] == "hardware")
            view("desktop" if name == "print" else name)  # Paper has nothing to click.
            browser.find_element("css selector", f"#finding-{number} .onward a").click()
            view(name)
            assert set(shown_rows(browser)) == set(finding["checks"])
            check = next(
                each for each in done.checks() if each["id"] in finding["checks"] and each["attachments"]
            )
            seen = browser.execute_script("return document.body.innerText").split()
            assert " ".join(check["attachments"][0]["text"].split()[:12]) in " ".join(seen)
        else:
            browser.get((done.folder / "tests.html").as_uri())
        expect_fit(f"tests-{name}")


def test_the_check_for_cut_text_can_fail(browser):
    box = "<p style='width: 5em; overflow: hidden; white-space: nowrap'>this does not fit its box</p>"
    browser.get(f"data:text/html,{box}<pre>{'wide' * 200}</pre>")
    assert len(browser.execute_script(MISFITS)) == 2


def test_the_list_of_checks_narrows_to_a_search(browser, tmp_path):
    done = run(write_inventory(tmp_path, gpus=False), "-m", "fabric")
    browser.get((done.folder / "tests.html").as_uri())
    browser.find_element("id", "narrow").send_keys("gpu03 test_link_rate")
    assert set(shown_rows(browser)) == {check["id"] for check in done.checks("test_link_rate[gpu03")}
