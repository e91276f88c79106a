from types import SimpleNamespace

import pytest
from report import samples

from railcheck.plugin import tests_page


@pytest.mark.parametrize(("extra", "hidden"), [(0, False), (1, True)])
def test_a_large_run_opens_with_its_passed_checks_hidden(tmp_path, extra, hidden):
    config = SimpleNamespace(option=SimpleNamespace(htmlpath=None, xmlpath=None))
    page, prefix = tests_page.TestsPage(config, tmp_path), []
    page.results = samples.run()
    page.results.checks = page.results.checks[:1] * (tests_page.MOST_ROWS_AT_ONCE + extra)
    page.pytest_html_results_summary(prefix)
    assert ('if (true && !address.has("visible"))' in "".join(prefix)) is hidden
