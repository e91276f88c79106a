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


def test_the_manuals_example_runs_on_real_commands_and_appears_in_every_report(tmp_path):
    [example] = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/site-checks.md").read_text(), re.DOTALL)
    inventory = with_checks(tmp_path, example, transport="local")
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
    inventory = with_checks(tmp_path, source, nccl=nccl, cluster="pod")
    selection = ("-k", "test_site or test_pair or test_pcie_link", "--fault=pcie-downtrain@gpu03")
    done = run(inventory, *selection, env={"SITE_API_KEY": "k3y-0f-the-site"})

    assert done.exit_code == 1
    assert "\x1b[2J" not in done.output
    assert "[bold]" in done.output
    for page in ("index.html", "tests.html"):
        assert not re.search("<img src=x|<script>pod|<b>cause", (done.folder / page).read_text())
    assert ElementTree.parse(done.folder / "junit.xml").find(".//img") is None

    contents = {path: path.read_bytes() for path in done.folder.rglob("*") if path.is_file()}
    with zipfile.ZipFile(done.folder / "rma/gpu03-mlx5_0.zip") as bundle:
        contents |= {name: bundle.read(name) for name in bundle.namelist()}
    contents["terminal"] = done.output.encode()
    assert any(b"HF_TOKEN=[redacted]" in content for content in contents.values())
    assert [
        name for name, content in contents.items() if SECRET.encode() in content or b"k3y-0f" in content
    ] == []
