"""Real services for the tests. Each starts when a test first asks for it, and serves the whole run."""

import signal

import pytest
from hypothesis import settings

from processor.devstack import Kafka, Postgres, Registry
from tests.world import World

# A run in the background ignores Ctrl-C, and its children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("repeatable", derandomize=True, deadline=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as service:
        yield service


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("registry")) as service:
        yield service


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as service:
        yield service


@pytest.fixture
def database(postgres):
    """The URL of a fresh database."""
    return postgres.url(postgres.create_database())


@pytest.fixture
def world(kafka, registry, tmp_path):
    """The fulfilment example, not yet provisioned. Set `world.app` first for another."""
    with World(kafka, registry, tmp_path) as world:
        yield world
