"""Kafka loses records or a topic: provisioning refuses until the loss is accepted, and then no step runs twice."""

import pytest
from confluent_kafka import TopicPartition

from processor import SagaError
from processor.kafka import catalog
from processor.kafka.cluster import Cluster
from tests.evolution.bank import HOMES, spec
from tests.evolution.releases import Added, Bonus


def delete(bank, topic):
    cluster, name = Cluster(bank.settings), bank.topic(topic)
    cluster.admin.delete_topics([name])[name].result()
    bank.until(lambda: not catalog.describe(cluster, [name]), "the topic to go")


def add(bank, *numbers):
    bank.send(*[Added("a", number) for number in numbers])


def run_until(bank, number):
    worker = bank.worker("old")
    bank.until(lambda: number in bank.numbers(), f"the step for {number}")
    worker.stop()


def accept(bank, topic, refusal):
    before = bank.manifest if topic != "manifest" else None
    with pytest.raises(SagaError, match=f"{refusal}.*--accept-loss {bank.topic(topic)}"):
        bank.release("old")
    assert before is None or bank.manifest == before
    said = bank.release("old", losses=[bank.topic(topic)])
    assert "Accepted" in said and "Accepted" not in bank.release("old")


def steps(bank):
    return [(note["number"], note["count"]) for note in bank.notes()]


@pytest.fixture
def bank(bank):
    """Two events have been applied, and no worker runs."""
    bank.release("old")
    add(bank, 1, 2)
    run_until(bank, 2)
    return bank


def test_an_input_goes_on_after_deleted_records_and_after_it_was_recreated(bank):
    def truncate():
        cluster, partitions = Cluster(bank.settings), [TopicPartition(bank.topic("entries"), n) for n in range(HOMES)]
        for partition in partitions:
            partition.offset = -1
        for answer in cluster.admin.delete_records(partitions).values():
            answer.result()

    truncate()
    bank.release("old")  # What was read may be deleted.
    add(bank, 3, 4)
    truncate()
    add(bank, 5)
    accept(bank, "entries", "has deleted up to 2 records that were not read")
    run_until(bank, 5)

    delete(bank, "entries")
    bank.kafka.create(bank.topic("entries"), HOMES)
    bank._publisher = None
    add(bank, 6)
    accept(bank, "entries", "was deleted or recreated")
    run_until(bank, 6)
    assert steps(bank) == [(1, 1), (2, 2), (5, 3), (6, 4)]


def test_after_a_lost_changelog_no_step_runs_twice_and_no_unread_event_is_skipped(bank):
    add(bank, 3)
    delete(bank, "changelog")
    accept(bank, "changelog", "every instance, claim and timeout is gone")
    run_until(bank, 3)
    assert steps(bank) == [(1, 1), (2, 2), (3, 1)]


def test_an_input_that_comes_back_after_a_lost_changelog_is_not_replayed(bank):
    bank.release("topic")
    bank.send(Bonus("a", 1))
    worker = bank.worker("topic")
    bank.until(lambda: bank.numbers("extra"), "the first bonus")
    worker.stop()
    bank.release("old", retire=["account/bank.bonus.v1"])
    delete(bank, "changelog")
    bank.release("old", losses=[bank.topic("changelog")])
    bank.release("topic")
    bank.send(Bonus("a", 2))
    bank.spawn(app=spec("topic"))
    bank.until(lambda: 2 in bank.numbers("extra"), "the second bonus")
    assert bank.numbers("extra") == [1, 2]


def test_a_lost_inbox_or_manifest_costs_no_state_and_no_position(bank):
    add(bank, 3)
    delete(bank, "inbox")
    accept(bank, "inbox", "was deleted or recreated")
    delete(bank, "manifest")
    accept(bank, "manifest", "holds no manifest")
    run_until(bank, 3)
    assert steps(bank) == [(1, 1), (2, 2), (3, 3)]
