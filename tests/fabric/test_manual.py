import ast
import re

from support.shared import CHECKOUT
from support.static_suite import roce, run, suite

from railcheck import public
from railcheck.diagnose.causes import CAUSES


def test_the_manual_lists_every_check_once_and_no_other():
    section = (CHECKOUT / "docs/checks.md").read_text().split("\n## Fabric")[1].split("\n## ")[0]
    assert sorted(re.findall(r"^\| `(test_\w+)` \|", section, re.MULTILINE)) == sorted(suite())


def test_every_check_says_in_one_line_what_it_expects():
    assert [name for name, check in suite().items() if len((check.__doc__ or "").splitlines()) != 1] == []


def test_every_cause_in_the_catalogue_can_be_named():
    files = [*CHECKOUT.glob("tests_*/*.py"), *(CHECKOUT / "src").rglob("*.py")]
    source = "".join(path.read_text() for path in files if not {"causes", "simulator"} & set(path.parts))
    assert set(CAUSES) - set(re.findall(r"[\w-]+", source)) == set()


def test_every_cause_that_a_check_names_is_in_the_catalogue():
    folders = ("tests_fabric", "src/railcheck/judge/facts", "src/railcheck/judge/catalogue")
    source = "".join(path.read_text() for folder in folders for path in (CHECKOUT / folder).glob("*.py"))
    named = set(re.findall(r'(?:cause ?= ?|failing_on\()"([a-z0-9-]+)"', source))
    assert len(named) > 40
    assert named - set(CAUSES) == set()


def test_the_suites_import_only_what_a_site_may():
    private = []
    for path in CHECKOUT.glob("tests_*/*.py"):
        for statement in ast.walk(ast.parse(path.read_text())):
            if isinstance(statement, ast.Import):
                names = [alias.name for alias in statement.names]
            elif isinstance(statement, ast.ImportFrom):
                names = [f"{statement.module}.{alias.name}" for alias in statement.names]
            else:
                continue
            below = [name for name in names if name.startswith(("railcheck.", "tests_"))]
            private += [(path.name, name) for name in below if name.partition(".")[2] not in public.__all__]
    assert private == []


def test_the_manual_names_everything_that_is_exported():
    named = set(re.findall(r"\w+", "".join(path.read_text() for path in CHECKOUT.glob("docs/site-*.md"))))
    assert set(public.__all__) - named == set()


def test_every_fact_that_the_manual_names_exists():
    text, fleet = (CHECKOUT / "docs/site-checks.md").read_text(), run(roce(2)).fleet
    node = fleet.nodes[0]
    for title, view in {"Node": node, "Port": node.rails[0], "Gpu": node.gpus[0], "Fleet": fleet}.items():
        section = text.split(f"\n### `{title}`\n")[1].split("\n#")[0]
        names = re.findall(r"`(\w+)", "".join(re.findall(r"^\|([^|]*)", section, re.MULTILINE)))
        assert names
        assert set(names) - set(dir(view)) == set()
