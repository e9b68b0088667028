import pytest

from tests.security.certificates import Authority
from tests.security.secured import PASSWORD, SecuredKafka, SecuredPostgres, SecuredRegistry, SecuredWorld


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"), "ours")


@pytest.fixture(scope="session")
def secured_kafka(tmp_path_factory, authority):
    with SecuredKafka(tmp_path_factory.mktemp("secured-kafka"), authority) as service:
        yield service


@pytest.fixture(scope="session")
def secured_postgres(tmp_path_factory, authority):
    with SecuredPostgres(tmp_path_factory.mktemp("secured-postgres"), authority) as service:
        yield service


@pytest.fixture
def secured_registry(registry, authority):
    with SecuredRegistry(registry.url, authority) as service:
        yield service


@pytest.fixture
def world(secured_kafka, registry, tmp_path):
    with SecuredWorld(secured_kafka, registry, tmp_path) as world:
        world.create_topics()
        yield world
    assert PASSWORD[:7] not in "".join([*world.said, *(process.output() for process in world.processes)])
