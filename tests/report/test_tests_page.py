from types import SimpleNamespace

import pytest

from railcheck.plugin import tests_page


@pytest.mark.parametrize(("extra", "hidden"), [(0, False), (1, True)])
def test_a_large_run_opens_with_its_passed_checks_hidden(tmp_path, extra, hidden):
    config = SimpleNamespace(option=SimpleNamespace(htmlpath=None, xmlpath=None))
    page, prefix = tests_page.TestsPage(config, tmp_path), []
    marks = dict.fromkeys(("simulated", "partial", "interrupted", "rejudged_from"))
    checks = [None] * (tests_page.MOST_ROWS_AT_ONCE + extra)
    page.results = SimpleNamespace(cluster="pod", verdict="accepted", findings=[], checks=checks, **marks)
    page.pytest_html_results_summary(prefix)
    assert ("?visible=failed,error,xfailed" in "".join(prefix)) is hidden
