import pytest

from processor.devstack import Kafka
from tests.faults.scene import Scene

IMPATIENT = {
    "group.min.session.timeout.ms": 1000,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "log.cleaner.backoff.ms": 200,
}


@pytest.fixture(scope="session")
def impatient_kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka"), settings=IMPATIENT) as service:
        yield service


@pytest.fixture
def scene(impatient_kafka, registry, tmp_path):
    with Scene(impatient_kafka, registry, tmp_path) as scene:
        yield scene
