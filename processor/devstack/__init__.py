"""Real Apache Kafka, Apicurio Registry and PostgreSQL on loopback, for a laptop and for the tests."""

from processor.devstack.child import Child
from processor.devstack.kafka import Kafka
from processor.devstack.ports import free_port
from processor.devstack.postgres import Postgres
from processor.devstack.registry import Registry
from processor.devstack.stack import Stack

__all__ = ["Child", "Kafka", "Postgres", "Registry", "Stack", "free_port"]
