"""The only module that pytest loads in every project. All the rest loads when --railcheck is given."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("railcheck").addoption(
        "--railcheck", metavar="FILE", help="run the acceptance suites on the cluster that FILE describes"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if early_config.known_args_namespace.railcheck is not None:
        early_config.pluginmanager.import_plugin("railcheck.plugin.hooks")
