"""Apache Kafka in KRaft mode. Every node is a broker and a controller."""

import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from processor.core.errors import SagaError
from processor.devstack.child import Child, PathLike
from processor.devstack.ports import HOST, free_port
from processor.devstack.programs import KAFKA, java_command, kafka_jars
from processor.devstack.service import Service

_PATIENCE = 60


class Kafka(Service):
    """A running cluster, with node ids from 1.

    `settings` overrides server.properties. `listeners` adds listeners, as name to security protocol, whose bootstrap
    servers are then in `addresses`. `format_arguments` go to the storage tool, such as `--add-scram`.
    """

    def __init__(
        self,
        folder: PathLike,
        brokers: int = 1,
        settings: Mapping[str, object] | None = None,
        version: str = KAFKA,
        *,
        listeners: Mapping[str, str] | None = None,
        format_arguments: Sequence[str] = (),
    ) -> None:
        if brokers < 1:
            raise SagaError(f"Kafka cannot run on {brokers} brokers. Ask for 1 or more.")
        self.folder = Path(folder).resolve()
        if (kept := len(list(self.folder.glob("node-*")))) not in (0, brokers):
            raise SagaError(
                f"{self.folder} holds a cluster of {kept}, not {brokers}. Delete it, or use another folder."
            )
        self.brokers: dict[int, Child] = {}
        self._nodes = range(1, brokers + 1)
        self._protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self._endpoints = {name: {node: f"{HOST}:{free_port()}" for node in self._nodes} for name in self._protocols}
        self.addresses = {name: ",".join(nodes.values()) for name, nodes in self._endpoints.items()}
        self.bootstrap = self.addresses["PLAINTEXT"]
        java = [*java_command("1g"), "-cp", kafka_jars(version) / "*"]
        for node in self._nodes:
            self._configure(node, settings or {})
        self._format(java, format_arguments)
        with self._closing_on_failure():
            for node in self._nodes:
                self.brokers[node] = Child([*java, "kafka.Kafka", self._config(node)], self._home(node) / "kafka.log")
            for node in self._nodes:
                self._wait(node)
        self.admin = AdminClient({"bootstrap.servers": self.bootstrap, "log_level": 0, "reconnect.backoff.max.ms": 500})

    def kill(self, node: int = 1) -> None:
        self.brokers[node].kill()

    def start(self, node: int = 1) -> None:
        """Starts a killed node on its old ports and data, and waits until it serves. That takes a quorum."""
        self.brokers[node].start()
        self._wait(node)

    def create(self, topic: str, partitions: int, **config: object) -> None:
        """Creates a topic and waits for each leader. `cleanup_policy=` stands for `cleanup.policy`."""
        named = {key.replace("_", "."): _text(value) for key, value in config.items()}
        self.admin.create_topics([NewTopic(topic, partitions, config=named)])[topic].result(_PATIENCE)
        deadline = time.monotonic() + _PATIENCE
        while not self._is_led(topic, partitions):
            if time.monotonic() > deadline:
                raise SagaError(f"The topic {topic} had no leaders after {_PATIENCE} s. See the logs in {self.folder}.")
            time.sleep(0.02)

    def close(self) -> None:
        for broker in self.brokers.values():
            broker.kill()
        vars(self).pop("admin", None)  # Its threads would go on reconnecting.

    def _is_led(self, topic: str, partitions: int) -> bool:
        try:
            if len(self.admin.list_topics(topic, timeout=5).topics[topic].partitions) < partitions:
                return False
            latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
            ends = {TopicPartition(topic, number): latest for number in range(partitions)}
            for answer in self.admin.list_offsets(ends, request_timeout=5).values():
                answer.result()
        except KafkaException:
            return False
        return True

    def _home(self, node: int) -> Path:
        return self.folder / f"node-{node}"

    def _config(self, node: int) -> Path:
        return self._home(node) / "server.properties"

    def _wait(self, node: int) -> None:
        self.brokers[node].wait_until(lambda output: "Kafka Server started" in output, f"Kafka node {node}")

    def _configure(self, node: int, settings: Mapping[str, object]) -> None:
        replicas = min(len(self._nodes), 3)
        in_sync = max(replicas - 1, 1)
        properties = {
            "process.roles": "broker,controller",
            "node.id": node,
            "log.dirs": self._home(node) / "data",
            "listeners": ",".join(f"{name}://{nodes[node]}" for name, nodes in self._endpoints.items()),
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in self._protocols.items()),
            "inter.broker.listener.name": "PLAINTEXT",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(f"{id}@{at}" for id, at in self._endpoints["CONTROLLER"].items()),
            "auto.create.topics.enable": False,
            "default.replication.factor": replicas,
            "min.insync.replicas": in_sync,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": in_sync,
            "share.coordinator.state.topic.replication.factor": replicas,
            "share.coordinator.state.topic.min.isr": in_sync,
            # The rest makes a small cluster quick to start and to notice a lost node.
            "offsets.topic.num.partitions": 3,
            "transaction.state.log.num.partitions": 3,
            "group.initial.rebalance.delay.ms": 0,
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 6000,
            "log.cleaner.dedupe.buffer.size": 16 << 20,
            **settings,
        }
        self._home(node).mkdir(parents=True, exist_ok=True)
        self._config(node).write_text("".join(f"{key}={_escaped(_text(value))}\n" for key, value in properties.items()))

    def _format(self, java: Sequence[object], arguments: Sequence[str]) -> None:
        kept = self.folder / "cluster-id"
        if not kept.exists():
            kept.write_text(f"A{uuid.uuid4().hex[:20]}A")  # 16 bytes in base64 that cannot be taken for an option.
        tool = [*java, "kafka.tools.StorageTool", "format", "--cluster-id", kept.read_text(), *arguments]
        with ExitStack() as running:
            tools = [
                running.enter_context(Child([*tool, "--config", self._config(node)], self._home(node) / "format.log"))
                for node in self._nodes
                if not (self._home(node) / "data/meta.properties").exists()
            ]
            for child in tools:
                child.finish("Kafka could not format its storage.")


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _escaped(text: str) -> str:
    """Java reads a properties file as Latin-1, with backslash escapes in UTF-16."""
    units = memoryview(text.encode("utf-16")).cast("H")[1:]
    return "".join(chr(unit) if 32 <= unit < 127 and chr(unit) != "\\" else f"\\u{unit:04x}" for unit in units)
