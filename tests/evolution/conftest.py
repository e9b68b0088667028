import pytest

from tests.evolution.bank import Bank


@pytest.fixture
def bank(kafka, registry, tmp_path):
    with Bank(kafka, registry, tmp_path) as bank:
        yield bank
