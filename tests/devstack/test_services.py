import ipaddress
import json
import signal
import urllib.request

import psutil
import psycopg
import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient

from processor.core.errors import SagaError
from processor.devstack import Kafka, Postgres, Stack
from tests.devstack.processes import descendants, script, survivors


def ask(url, body=None):
    request = urllib.request.Request(url, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=30) as answer:
        return json.load(answer)


def commit_to_each_partition(kafka, topic, partitions):
    producer = Producer({"bootstrap.servers": kafka.bootstrap, "transactional.id": topic, "log_level": 0})
    producer.init_transactions(60)
    producer.begin_transaction()
    offsets = {}
    for number in range(partitions):
        producer.produce(
            topic, b"x", b"key", partition=number, on_delivery=lambda _, m: offsets.update({m.partition(): m.offset()})
        )
    producer.commit_transaction(60)
    return offsets


def test_a_stack_listens_on_loopback_only_and_dies_with_its_parent_but_keeps_its_data(tmp_path):
    source = """
import json, time
from processor.devstack import Stack
with Stack("état 1") as stack:
    stack.kafka.create("kept", 2, cleanup_policy="compact")
    print(json.dumps(stack.env), "READY", sep="\\n")
    time.sleep(100)
"""
    with script(tmp_path, source) as parent:
        env = json.loads(parent.output().splitlines()[-2])
        ask(f"{env['SAGA_REGISTRY_URL']}/subjects/kept/versions", {"schema": '"string"'})
        with psycopg.connect(env["SAGA_POSTGRES_URL"]) as connection:
            connection.execute("CREATE TABLE kept AS SELECT 7")
        with pytest.raises(SagaError, match="Another dev stack"), Stack(tmp_path / "état 1"):
            pass
        family = descendants(parent)
        servers = [process for process in family if process.is_running() and process.ppid() == parent.pid]
        listeners = [c.laddr for process in servers for c in process.net_connections() if c.status == "LISTEN"]
        assert len(listeners) == 5
        assert all(ipaddress.ip_address(address.ip).is_loopback for address in listeners)
        parent.signal(signal.SIGKILL)
        assert survivors(family) == []

    before = set(psutil.Process().children())
    with Stack(tmp_path / "état 1") as stack:
        assert commit_to_each_partition(stack.kafka, "kept", 2) == {0: 0, 1: 0}
        assert ask(f"{stack.registry.url}/subjects") == ["kept"]
        with psycopg.connect(stack.env["SAGA_POSTGRES_URL"]) as connection:
            assert connection.execute("TABLE kept").fetchall() == [(7,)]
    assert set(psutil.Process().children()) <= before


def test_a_stack_that_fails_to_start_leaves_no_process_and_no_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    before = set(psutil.Process().children())
    with pytest.raises(SagaError, match="0 brokers"), Stack(brokers=0):
        pass
    assert set(psutil.Process().children()) <= before
    assert list(tmp_path.iterdir()) == []


def test_three_brokers_commit_without_one_and_take_it_back_and_serve_a_further_listener(tmp_path):
    login = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    settings = {
        "listener.name.secure.sasl.enabled.mechanisms": "SCRAM-SHA-256",
        "listener.name.secure.scram-sha-256.sasl.jaas.config": login,
    }
    user = ["--add-scram", "SCRAM-SHA-256=[name=app,password=secret]"]
    with Kafka(tmp_path, 3, settings, listeners={"SECURE": "SASL_PLAINTEXT"}, format_arguments=user) as kafka:
        kafka.create("orders", 3)
        assert commit_to_each_partition(kafka, "orders", 3) == {0: 0, 1: 0, 2: 0}
        sasl = {"sasl.mechanism": "SCRAM-SHA-256", "sasl.username": "app", "sasl.password": "secret"}
        address = {"bootstrap.servers": kafka.addresses["SECURE"], "security.protocol": "SASL_PLAINTEXT"}
        topics = AdminClient(address | sasl).list_topics(timeout=30).topics
        assert set(topics) == {"orders", "__transaction_state"}
        assert {len(part.replicas) for topic in topics.values() for part in topic.partitions.values()} == {3}
        kafka.kill(1)
        offsets = commit_to_each_partition(kafka, "orders", 3)
        assert len(offsets) == 3
        assert min(offsets.values()) > 0
        kafka.start(1)
        assert set(AdminClient(address | sasl).list_topics(timeout=30).brokers) >= {2, 3}
        assert kafka.brokers[1].output().count("Kafka Server started") == 2


def test_postgres_takes_settings_and_keeps_its_port_and_data_over_a_stop(tmp_path):
    with Postgres(tmp_path, {"work_mem": "7MB"}) as postgres:
        url = postgres.url(postgres.create_database())
        postgres.stop()
        with pytest.raises(psycopg.OperationalError):
            psycopg.connect(url)
        postgres.start()
        with psycopg.connect(url) as connection:
            assert connection.execute("SHOW work_mem").fetchone() == ("7MB",)


def test_a_folder_is_refused_for_another_number_of_brokers(tmp_path):
    (tmp_path / "node-1").mkdir()
    with pytest.raises(SagaError, match="a cluster of 1, not 3"):
        Kafka(tmp_path, 3)
