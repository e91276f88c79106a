import re

from support.shared import CHECKOUT
from support.static_suite import suite

from railcheck.diagnose.causes import CAUSES


def test_the_manual_lists_every_check_once_and_no_other():
    section = (CHECKOUT / "docs/checks.md").read_text().split("\n## Fabric")[1].split("\n## ")[0]
    assert sorted(re.findall(r"^\| `(test_\w+)` \|", section, re.MULTILINE)) == sorted(suite())


def test_every_check_says_in_one_line_what_it_expects():
    assert [
        name for name, (check, _) in suite().items() if len((check.__doc__ or "").splitlines()) != 1
    ] == []


def test_every_cause_in_the_catalogue_can_be_named():
    files = [*CHECKOUT.glob("tests_*/*.py"), *(CHECKOUT / "src").rglob("*.py")]
    source = "".join(path.read_text() for path in files if not {"causes", "simulator"} & set(path.parts))
    assert set(CAUSES) - set(re.findall(r"[\w-]+", source)) == set()


def test_every_cause_that_a_check_names_is_in_the_catalogue():
    folders = ("tests_fabric", "src/railcheck/judge/facts", "src/railcheck/judge/static")
    source = "".join(path.read_text() for folder in folders for path in (CHECKOUT / folder).glob("*.py"))
    named = set(re.findall(r'(?:cause ?= ?|failing_on\()"([a-z0-9-]+)"', source))
    assert len(named) > 40
    assert named - set(CAUSES) == set()
