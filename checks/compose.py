"""Runs compose.yaml with no Docker: Compose resolves it, and the dev stack's programs stand in for its images.

Each program gets the file's own settings, with every address moved to a free port on loopback.
"""

import json
import os
import re
from contextlib import ExitStack
from functools import cache
from types import SimpleNamespace

from confluent_kafka.admin import AdminClient

from processor.devstack import Child, Kafka, free_port, programs
from processor.examples.fulfilment import OrderPlaced, PaymentReceived
from tests.deploy.pods import TOKEN
from tests.deploy.tools import run, tool
from tests.world import ROOT, World, get


def resolved():
    env = {"SAGA_CONSOLE_TOKEN": TOKEN, "PATH": os.defpath}
    return json.loads(run(tool("docker-compose"), "config", "--format", "json", cwd=ROOT, env=env))["services"]


def test_ports_are_published_to_this_machine_only():
    assert {port["host_ip"] for service in resolved().values() for port in service.get("ports", ())} == {"127.0.0.1"}


def test_the_services_work_together_under_the_files_settings(postgres, tmp_path):
    services = resolved()
    port = cache(lambda number: postgres.port if number == "5432" else free_port())

    def env(service):
        address = r"(kafka|registry|postgres|localhost|0\.0\.0\.0|127\.0\.0\.1):(\d+)"
        values = services[service]["environment"].items()
        return {key: re.sub(address, lambda found: f"127.0.0.1:{port(found[2])}", value) for key, value in values}

    with ExitStack() as running:
        properties = {key[6:].lower().replace("_", "."): value for key, value in env("kafka").items()}
        del properties["log.dirs"]
        kafka = running.enter_context(Kafka(tmp_path / "kafka", settings=properties))
        own = {"QUARKUS_HTTP_HOST": "127.0.0.1", "QUARKUS_HTTP_PORT": str(port("8081"))}
        own |= {"QUARKUS_MANAGEMENT_HOST": "127.0.0.1", "QUARKUS_MANAGEMENT_PORT": str(free_port())}
        java = [*programs.java_command("512m"), "-jar", programs.registry_jar()]
        registry = running.enter_context(Child(java, tmp_path / "registry.log", env("registry") | own, tmp_path))
        url = env("worker")["SAGA_REGISTRY_URL"]
        registry.wait_until(lambda _: get(f"{url}/subjects")[0] == 200, "The registry")

        outside = SimpleNamespace(bootstrap=f"127.0.0.1:{port('9092')}")
        kafka.admin = running.enter_context(AdminClient({"bootstrap.servers": outside.bootstrap, "log_level": 0}))
        world = running.enter_context(World(outside, SimpleNamespace(url=url), tmp_path, env={"SAGA_APP_NAME": ""}))
        world.topics = {name: name for name in re.search("in (.*?);", services["topics"]["command"][0])[1].split()}
        for topic in world.topics:
            kafka.create(topic, 4)
        world.saga(*services["provision"]["command"], env=env("provision"))
        for process in [world.spawn(*services[name]["command"], env(name)) for name in ("worker", "mirror", "console")]:
            process.ready()
        world.send(OrderPlaced("paid", 1, 600), PaymentReceived("paid", 5), OrderPlaced("unpaid", 1, 1))
        assert {each.data["order_id"]: each.data["payments"] for each in world.expect("shipping", 2)} == {
            "paid": 1,
            "unpaid": 0,
        }
