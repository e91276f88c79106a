"""A site's own test files, and what they could leak or inject."""

import re
import zipfile
from xml.etree import ElementTree

import pytest
from support.rehearsal import write_inventory
from support.runs import run
from support.shared import CHECKOUT

HOSTILE = "<img src=x onerror=alert(1)>[bold]\x1b[2J"
SECRET = "hf_0123456789abcdef"


def with_checks(folder, source, **keys):
    (folder / "checks").mkdir()
    (folder / "checks/test_site.py").write_text(source)
    return write_inventory(folder, site_checks=["checks"], **keys)


def manuals_example(name):
    examples = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/site-checks.md").read_text(), re.DOTALL)
    return next(example for example in examples if name in example)


def test_the_manuals_example_runs_on_real_commands_and_appears_in_every_report(tmp_path):
    inventory = with_checks(tmp_path, manuals_example("test_scratch_space"), transport="local")
    inventory.write_text(inventory.read_text().replace("- name: gpu0", "- name: box"))
    done = run(inventory, "site/test_site.py::test_scratch_space", env={"RAILCHECK_LOCK": tmp_path.name})
    [check, *_] = done.checks()
    assert (check["id"], check["unit"]) == ("site/test_site.py::test_scratch_space[box1]", "GiB")
    assert check["measured"] > 0
    assert any("df" in path.read_text() for path in done.folder.glob("evidence/*/box1.json"))
    for report in ("junit.xml", "tests.html"):
        assert "test_scratch_space[box1]" in (done.folder / report).read_text()
    assert any("test_scratch_space" in path.read_text() for path in done.folder.glob("allure-results/*.json"))


def test_each_way_for_a_check_to_end_has_its_outcome_and_last_failed_finds_it(tmp_path):
    inventory = with_checks(
        tmp_path,
        "import pytest\n"
        "from railcheck import expect_equal\n"
        "def test_passes(fabric): assert fabric.mtu == 4200\n"
        "def test_asserts(fabric): assert fabric.mtu == 9000\n"
        "def test_breaks(): raise KeyError('oops')\n"
        "def test_skips(): pytest.skip('not here')\n"
        "@pytest.mark.xfail\n"
        "def test_excused(): assert False\n"
        "def test_no_data(): expect_equal('x', None, None)\n",
    )
    selection = ("-k", "test_site or test_mtu", "--fault=mtu-mismatch-hosts@gpu01")
    done = run(inventory, *selection)
    assert {check["name"]: check["outcome"] for check in done.checks("site/")} == {
        "test_passes": "passed",
        "test_asserts": "failed",
        "test_breaks": "not_checked",
        "test_skips": "not_applicable",
        "test_excused": "failed",
        "test_no_data": "not_checked",
    }
    assert [cause for cause, *_ in done.findings].count("unexplained") == 4
    assert len(run(inventory, "--lf", selection[-1]).checks()) == 5


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("def test_broken(:\n", "could not be collected"),
        ("import pytest\npytest.importorskip('no_such_module')\n", "could not be collected"),
        ("def check_misnamed(): pass\n", "holds no test"),
        ("def test_unloaded(node, load): pass\n", "`load` needs @pytest.mark.loads"),
    ],
)
def test_a_file_that_yields_no_check_stops_the_run(tmp_path, source, said):
    done = run(with_checks(tmp_path, source))
    assert (done.exit_code, said in done.output) == (4, True)


def test_text_stays_text_and_secrets_appear_nowhere(tmp_path):
    source = (
        "import os\n"
        "from railcheck import expect_equal\n"
        f"def test_hostile(node): expect_equal('motd', {HOSTILE!r}, 'plain', cause='<b>cause</b>')\n"
        "def test_leaks(): assert not os.environ['SITE_API_KEY']\n"
        "def test_leaks_a_value(): expect_equal('key', os.environ['SITE_API_KEY'], '')\n"
    )
    nccl = {"bin_dir": "/opt/nccl-tests/build", "env": {"HF_TOKEN": SECRET}}
    inventory = with_checks(tmp_path, source, nccl=nccl)
    selection = ("-k", "test_site or test_pair or test_pcie_link", "--fault=pcie-downtrain@gpu03")
    done = run(inventory, *selection, env={"SITE_API_KEY": "k3y-0f-the-site"})

    assert done.exit_code == 1
    assert "\x1b[2J" not in done.output
    assert "[bold]" in done.output
    for page in ("index.html", "tests.html"):
        assert not re.search("<img src=x|<b>cause", (done.folder / page).read_text())
    assert ElementTree.parse(done.folder / "junit.xml").find(".//img") is None

    contents = {path: path.read_bytes() for path in done.folder.rglob("*") if path.is_file()}
    with zipfile.ZipFile(done.folder / "rma/gpu03-mlx5_0.zip") as bundle:
        contents |= {name: bundle.read(name) for name in bundle.namelist()}
    contents["terminal"] = done.output.encode()
    assert any(b"HF_TOKEN=[redacted]" in content for content in contents.values())
    assert [
        name for name, content in contents.items() if SECRET.encode() in content or b"k3y-0f" in content
    ] == []


def test_reads_and_several_commands_run_for_real_under_xdist(tmp_path):
    source = (
        "import pytest\n"
        "from railcheck import Read, expect_equal, expect_usual\n"
        "HCA = Read(('echo', '{hca}/{port}', '{print}'), lambda text: text.split(), per='port')\n"
        "SIX = Read(('echo', '6'), int)\n"
        "ODD = Read(('echo', 'six'), int)\n"
        "FAILS = Read(('false',), str)\n"
        "IB = Read(('echo', 'ib'), str, only=('infiniband',))\n"
        "def votes(node): yield None, str(node.read(SIX))\n"
        "@pytest.mark.reads(HCA, SIX)\n"
        "def test_port(port): assert (port.read(HCA), port.node.read(SIX)) == "
        "([f'{port.label}/1', '{print}'], 6)\n"
        "@pytest.mark.reads(SIX)\n"
        "def test_fleet(node, fleet): expect_usual('six', '7', fleet.tally(votes)[None])\n"
        "@pytest.mark.reads(ODD)\n"
        "def test_odd(node): node.read(ODD)\n"
        "@pytest.mark.reads(FAILS)\n"
        "def test_fails(node): node.read(FAILS)\n"
        "@pytest.mark.reads(IB)\n"
        "def test_elsewhere(node): node.read(IB)\n"
        "def test_unmarked(node): node.read(Read(('echo', 'unasked'), str))\n"
        "@pytest.mark.command('echo', 'a')\n"
        "@pytest.mark.command('echo', 'b')\n"
        "def test_two(outputs): assert [each.stdout.strip() for each in outputs] == ['a', 'b']\n"
    )
    inventory = with_checks(tmp_path, source, transport="local", nodes=2)
    inventory.write_text(inventory.read_text().replace("- name: gpu0", "- name: box"))
    done = run(inventory, "-m", "site", "-k", "box1", "-n", "1", env={"RAILCHECK_LOCK": tmp_path.name})
    assert {(check["name"], check["outcome"]) for check in done.checks()} == {
        ("test_port", "passed"),
        ("test_two", "passed"),
        ("test_fleet", "failed"),
        ("test_odd", "not_checked"),
        ("test_fails", "not_checked"),
        ("test_unmarked", "not_checked"),
        ("test_elsewhere", "not_applicable"),
    }
    assert done.checks("test_fleet")[0]["message"] == "six is 7, but 2 of 2 nodes have 6"
    assert "could not be parsed (ValueError" in done.checks("test_odd")[0]["message"]
    assert "@pytest.mark.reads" in done.checks("test_unmarked")[0]["message"]


MISTAKES = {
    "@pytest.mark.only('gpu')\ndef test_a(): pass": "test_a: there is no trait 'gpu', only gpus, ",
    "@pytest.mark.only\ndef test_b(node): pass": "test_b: missing a required",
    "@pytest.mark.only(['gpus'])\ndef test_c(node): pass": "test_c: there is no trait ['gpus']",
    "@pytest.mark.probe('dcgmi')\ndef test_d(node): pass": "test_d: there is no probe 'dcgmi', only ping",
    "@pytest.mark.probe('ping')\ndef test_e(): pass": "test_e: @pytest.mark.probe needs the fixture `node`",
    "@pytest.mark.command()\ndef test_f(output): pass": "test_f: the command must be a program",
    "@pytest.mark.command('sleep', 1)\ndef test_g(output): pass": "test_g: the command must be a program",
    "@pytest.mark.command('id', root=1)\ndef test_h(output): pass": "test_h: got an unexpected keyword",
    "@pytest.mark.command('id', timeout_s='1')\ndef test_i(output): pass": "test_i: `timeout_s` must be",
    "@pytest.mark.command('id')\n@pytest.mark.command('df')\ndef test_j(output): pass": "take `outputs`",
    "def test_k(outputs): pass": "test_k: the fixture `outputs` needs @pytest.mark.command",
    "@pytest.mark.reads('id')\ndef test_l(node): pass": "test_l: 'id' is not a Read",
    "@pytest.mark.reads(Read(('id',), str, only=('x',)))\ndef test_m(node): pass": "there is no trait 'x'",
    "@pytest.mark.other_hcas\ndef test_n(node): pass": "test_n: @pytest.mark.other_hcas needs the fixture",
    "@pytest.mark.other_hcas(1)\ndef test_o(port): pass": "test_o: too many positional arguments",
    "Read('ethtool {netdev}', str)": "`argv` must be a tuple of strings",
    "Read(('ethtool', '{netdev}'), str)": "{netdev} is a port's, so the Read needs per='port'",
    "Read(('ethtool', '{dev}'), str, per='port')": "a Read per port must name the port",
}


def test_each_mistake_in_a_marker_gets_a_message(tmp_path):
    inventory = with_checks(tmp_path, "def test_sound(): pass\n", nodes=2)
    for number, source in enumerate(MISTAKES):
        (tmp_path / f"checks/test_{number}.py").write_text(
            f"import pytest\nfrom railcheck import Read\n{source}\n"
        )
    listed = run(inventory, "--collect-only")  # A run names only the first file.
    assert [said for said in MISTAKES.values() if said not in listed.output] == [], listed.output
    for options in ((), ("-n", "1")):
        done = run(inventory, *options)
        assert (done.exit_code, "INTERNALERROR" in done.output) == (4, False), done.output
        assert "test_a: there is no trait 'gpu'" in done.output


@pytest.mark.parametrize("options", [(), ("-n", "1")])
def test_a_mistake_in_the_marker_of_one_parameter_gets_a_message(tmp_path, options):
    case = "pytest.param(1, marks=pytest.mark.probe('pong'))"
    source = f"import pytest\n@pytest.mark.parametrize('x', [{case}])\ndef test_a(node, x): pass\n"
    done = run(with_checks(tmp_path, source, nodes=2), *options)
    assert (done.exit_code, "INTERNALERROR" in done.output) == (4, False), done.output
    assert "there is no probe 'pong'" in done.output


def test_a_later_report_of_the_same_check_hides_no_failure(tmp_path):
    source = (
        "import pytest\n"
        "@pytest.fixture\n"
        "def skips_at_last(): yield; pytest.skip('done')\n"
        "def test_breaks(skips_at_last): raise KeyError('oops')\n"
        "def test_in_parts(subtests):\n"
        "    for value in 0, 1:\n"
        "        with subtests.test(): assert value\n"
    )
    done = run(with_checks(tmp_path, source), "-m", "site")
    outcomes = {check["name"]: check["outcome"] for check in done.checks()}
    assert (done.exit_code, outcomes) == (1, {"test_breaks": "not_checked", "test_in_parts": "failed"})


def test_two_checks_with_one_id_stop_the_run(tmp_path):
    for folder, claim in ("a", False), ("b", True):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "test_own.py").write_text(f"def test_it(): assert {claim}\n")
    done = run(write_inventory(tmp_path, site_checks=["a/test_own.py", "b/test_own.py"]), "-m", "site")
    assert (done.exit_code, "both give the id site/test_own.py::test_it" in done.output) == (4, True)


def test_a_check_of_the_whole_fleet_heeds_its_markers(tmp_path):
    source = (
        "import pytest\n"
        "@pytest.mark.only('infiniband')\n"
        "@pytest.mark.parametrize('n', [1])\n"
        "def test_elsewhere(fleet, n): assert False\n"
        "@pytest.mark.probe('ping')\n"
        "def test_pinged(fleet): pass\n"
    )
    done = run(with_checks(tmp_path, source), "-m", "site")
    assert [check["outcome"] for check in done.checks()] == ["not_applicable", "passed"]
    assert any('"ping"' in path.read_text() for path in done.folder.glob("evidence/*/gpu04.json"))
