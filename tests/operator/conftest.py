import uuid

import pytest

from tests.operator.office import Office


@pytest.fixture(scope="module")
def office(kafka, registry, postgres, tmp_path_factory):
    """One worker and one mirror for a whole file, whose tests each have a tenant of their own."""
    with Office(kafka, registry, tmp_path_factory.mktemp("office"), postgres.url(postgres.create_database())) as office:
        office.provision()
        office.worker, office.mirror = office.spawn(), office.spawn("mirror")
        office.worker.ready(), office.mirror.ready()
        yield office


@pytest.fixture
def tenant():
    return f"t{uuid.uuid4().hex[:8]}"
