"""allure-pytest writes the results, and the diagnosis completes them."""

import json
import signal

import pytest
from support.rehearsal import write_inventory
from support.runs import run

SECRET = "hf_0123456789abcdef"
SITE_CHECKS = f"""
import allure, pytest

@pytest.fixture
def mounted():
    with allure.step("mount with {SECRET}"):
        yield

@allure.feature("storage")
@allure.severity(allure.severity_level.BLOCKER)
@allure.parent_suite("ours")
@pytest.mark.parametrize("depth", [8])
def test_decorated(node, mounted, depth, tmp_path):
    print("{SECRET}")
    (tmp_path / "log").write_text("file {SECRET}")
    with allure.step("log in with {SECRET} \\udcff"):
        allure.attach("text {SECRET}", name="text")
        allure.attach(b"\\x89PNG\\xff", name="picture")
        allure.attach.file(tmp_path / "log", name="file")

class TestEndings:
    def test_fails(self): assert "{SECRET}" == ""
    def test_breaks(self): raise KeyError("oops")
    def test_skips(self): pytest.skip("not here")
    @pytest.mark.xfail
    def test_excuses_itself(self): assert False
"""
STATUS = {"not_checked": "broken", "not_applicable": "skipped", "waived": "skipped"}


def with_checks(folder, source, **keys):
    (folder / "test_site.py").write_text(source)
    return write_inventory(folder, nodes=2, site_checks=["test_site.py"], **keys)


def results_in(folder):
    results = [json.loads(path.read_text()) for path in folder.glob("*-result.json")]
    by_id = {result["fullName"]: result for result in results}
    assert len(by_id) == len(results)
    return by_id


def labels(result, *names):
    return [label["value"] for name in names for label in result["labels"] if label["name"] == name]


def expect_statuses_of_the_checks(done):
    found = {test: result["status"] for test, result in results_in(done.folder / "allure-results").items()}
    assert found == {test: STATUS.get(outcome, outcome) for test, outcome in done.outcomes.items()}


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_a_sites_steps_labels_and_attachments_stand_beside_the_diagnosis(tmp_path, workers):
    waiver = {"check": "test_mtu", "nodes": "gpu01", "reason": "r", "owner": "o", "expires": "2999-01-01"}
    nccl = {"bin_dir": "/opt/nccl-tests/build", "env": {"HF_TOKEN": SECRET}}
    inventory = with_checks(tmp_path, SITE_CHECKS, waivers=[waiver], nccl=nccl)
    selection = ("-k", "test_site or test_mtu", "--fault=mtu-mismatch-hosts@gpu01")
    done = run(inventory, *selection, "--alluredir=for-ci", *workers)

    assert len(set(done.outcomes.values())) == 5
    expect_statuses_of_the_checks(done)
    folder = tmp_path / "for-ci"
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert files == {path.name: path.read_bytes() for path in done.folder.glob("allure-results*/*")}
    assert [name for name, content in files.items() if SECRET.encode() in content] == []
    assert b"Verdict=rejected SIMULATED" in files["environment.properties"]

    results, suites = results_in(folder), ("parentSuite", "suite", "subSuite")
    own = results[done.checks("test_decorated[gpu02")[0]["id"]]
    assert labels(own, "feature", "severity") == ["storage", "blocker"]
    assert labels(own, *suites) == ["ours", "gpu02", "test_decorated"]
    assert [(each["name"], each["value"]) for each in own["parameters"]] == [
        ("subject", "gpu02"),
        ("depth", "8"),
    ]
    [step] = own["steps"]
    assert step["name"] == r"log in with [redacted] \udcff"
    attached = [files[each["source"]] for each in step["attachments"]]
    assert attached == [b"text [redacted]", b"\x89PNG\xff", b"file [redacted]"]
    containers = [json.loads(files[name]) for name in files if name.endswith("-container.json")]
    assert [each["befores"][0]["steps"][0]["name"] for each in containers] == ["mount with [redacted]"] * 2

    failure = results["site/test_site.py::TestEndings::test_fails"]
    assert labels(failure, *suites) == ["site", "cluster", "test_fails"]
    assert failure["statusDetails"]["message"].startswith("[configuration] Finding ")
    waived = results[done.checks(outcome="waived")[0]["id"]]
    assert labels(waived, *suites, "framework") == ["fabric", "gpu01", "test_mtu", "pytest"]
    assert waived["statusDetails"]["message"].startswith("Waived: ")


@pytest.mark.parametrize("ending", ["assert False", "raise KeyboardInterrupt"])
def test_checks_that_never_ran_are_broken(tmp_path, ending):
    source = (
        "import allure, pytest\n"
        "@pytest.fixture(scope='session')\n"
        "def lasting():\n    yield\n    allure.attach('goodbye')\n"
        f"def test_first(lasting): {ending}\n"
        "def test_second(): pass\n"
    )
    done = run(with_checks(tmp_path, source), "-m", "site", "-x")
    assert done.outcomes["site/test_site.py::test_second"] == "not_checked"
    expect_statuses_of_the_checks(done)
    assert [path.read_text() for path in done.folder.glob("allure-results/*.attach")] == ["goodbye"]


@pytest.mark.parametrize(
    ("ending", "exit_code"),
    [("os.kill(os.getpid(), 9)", -signal.SIGKILL), ("pytest.exit('broke', 3)", 3)],
)
def test_a_run_that_broke_leaves_neither_passes_nor_an_earlier_verdict(tmp_path, ending, exit_code):
    (tmp_path / "for-ci").mkdir()
    (tmp_path / "for-ci/environment.properties").write_text("Verdict=accepted")
    source = f"import os, pytest\ndef test_passes(): pass\ndef test_ends_the_run(): {ending}\n"
    done = run(with_checks(tmp_path, source), "-m", "site", "--alluredir=for-ci")
    assert done.exit_code == exit_code
    assert [*tmp_path.glob("for-ci/*"), *done.folder.glob("allure-results")] == []


def test_only_clean_alluredir_removes_earlier_results_and_a_plan_adds_none(tmp_path):
    inventory = with_checks(tmp_path, "def test_passes(): pass\n")
    counts = []
    for more in [], [], ["--setup-plan"], ["--clean-alluredir"]:
        run(inventory, "-m", "site", "--alluredir=for-ci", *more)
        counts.append(len(list(tmp_path.glob("for-ci/*-result.json"))))
    assert counts == [1, 2, 2, 1]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--alluredir=.", "--clean-alluredir"], "would delete the run's folder"),
        (["--alluredir=test_site.py"], "--alluredir: cannot use"),
        (["-p", "no:allure_pytest"], "railcheck writes its reports through that plugin"),
    ],
)
def test_a_bad_option_is_refused(tmp_path, arguments, said):
    inventory = with_checks(tmp_path, "def test_passes(): pass\n")
    done = run(inventory, *arguments)
    assert (done.exit_code, said in done.output) == (4, True), done.output
    assert (inventory.exists(), done.folder.exists()) == (True, False)
