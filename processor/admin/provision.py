"""Makes what an app needs, and stores what the app is. Safe to repeat."""

from collections.abc import Callable
from contextlib import closing
from datetime import datetime

from confluent_kafka import Consumer

from processor.admin import own_topics
from processor.app import App
from processor.core.errors import SagaError
from processor.core.times import to_millis
from processor.core.topics import Topic
from processor.engine.contract import contract_of
from processor.kafka import catalog, manifests
from processor.kafka.cluster import TIMEOUT, Cluster
from processor.settings import Settings
from processor.stored import manifest as stored
from processor.stored.manifest import Manifest, OwnTopics, Registered, schema_key
from processor.wire.avro.schemas import schema_of, subject_of
from processor.wire.registry import Registry

MAX_HOMES = 1024
WITNESS = {"type": "record", "name": "saga.Witness", "fields": []}


def provision(app: App, settings: Settings, homes: int | None = None, say: Callable[[str], None] = print) -> Manifest:
    cluster, name = Cluster(settings), settings.app_name or app.name
    topics, contract = OwnTopics.of(name), contract_of(app)
    before, _ = manifests.latest(cluster, name)
    homes = _homes(name, before, homes)
    names = {topic: settings.topics.get(topic, topic) for topic in app.topics}
    facts = catalog.describe(cluster, names.values())
    if absent := sorted(set(names.values()) - facts.keys()):
        raise SagaError(f"Kafka has no topic {', '.join(absent)}. Create it, or give its name here in SAGA_TOPICS.")

    starts = dict(before.starts) if before else {}
    with cluster.asking("look up offsets"), closing(cluster.consumer(name)) as consumer:
        for topic in contract.inputs():
            if names[topic] not in starts:
                starts[names[topic]] = _start(consumer, app.topics[topic], names[topic], facts[names[topic]].partitions)
    schemas = {**(before.schemas if before else {}), **_register(app, settings, name, names)}
    for created in own_topics.ensure(cluster, topics, homes):
        say(f"Created the topic {created}.")

    watched = catalog.describe(cluster, [topics.inbox, topics.changelog, *(names[t] for t in contract.inputs())])
    topic_ids = {topic: each.id for topic, each in watched.items()} | (before.topic_ids if before else {})
    manifest = Manifest(name, homes, contract, names, topic_ids, starts, schemas)
    if manifest != before:
        _store(cluster, manifest)
    say(f"The app {name} is provisioned, with {homes} homes.")
    return manifest


def _homes(name: str, before: Manifest | None, asked: int | None) -> int:
    if before is not None and asked not in (None, before.homes):
        raise SagaError(
            f"The app {name} has {before.homes} homes, and that is fixed. Pass --partitions {before.homes}."
        )
    if before is not None:
        return before.homes
    if asked is None or not 1 <= asked <= MAX_HOMES:
        raise SagaError(f"Pass --partitions N, from 1 to {MAX_HOMES}: the most workers that can ever share the app.")
    return asked


def _start(consumer: Consumer, topic: Topic, name: str, count: int) -> list[int]:
    partitions = [(name, number) for number in range(count)]
    first, ends = catalog.offsets(consumer, partitions, catalog.EARLIEST), catalog.offsets(consumer, partitions)
    if topic.start is None and first != ends:
        raise SagaError(
            f"The topic {name} holds records already, and its Topic has no start=. "
            'Choose "earliest" to run sagas for all of them, "now" to ignore them, or a datetime.'
        )
    if isinstance(topic.start, datetime):
        timed = catalog.offsets(consumer, partitions, max(0, to_millis(topic.start)))
        return [ends[each] if timed[each] < 0 else timed[each] for each in partitions]
    return [(ends if topic.start == "now" else first)[each] for each in partitions]


def _register(app: App, settings: Settings, name: str, names: dict[str, str]) -> dict[str, Registered]:
    if all(topic.format != "avro" for topic in app.topics.values()):
        return {}
    emitted = [event for event in app.emits if event.__declared__.topic.format == "avro"]
    wanted = [(subject_of(event, names[event.__declared__.topic.name]), schema_of(event)) for event in emitted]
    registry = Registry(settings.registry_config)
    # Workers know the registry by the schemas that were registered here, so there must be one.
    return {
        schema_key(subject, schema): Registered(registry.register(subject, schema), schema)
        for subject, schema in wanted or [(f"{name}-saga.Witness", WITNESS)]
    }


def _store(cluster: Cluster, manifest: Manifest) -> None:
    producer, errors = cluster.producer({"message.timeout.ms": int(TIMEOUT * 1000)}), []
    topic = OwnTopics.of(manifest.app).manifest
    producer.produce(topic, stored.encode(manifest), stored.KEY, 0, on_delivery=lambda error, _: errors.append(error))
    producer.flush()
    if errors[0] is not None:
        raise cluster.trouble(f"write to the topic {topic}", errors[0])
