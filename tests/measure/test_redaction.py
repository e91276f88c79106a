import pytest

from railcheck.measure.redaction import HIDDEN, Redactor


@pytest.mark.parametrize("name", ["PASS", "KEY", "KEY_ID", "PASS_FILE", "HF_TOKEN"])
def test_a_secret_that_only_a_node_knows_is_hidden_by_its_name(name):
    assert Redactor({}).text(f"{name}=hunter2") == f"{name}={HIDDEN}"
