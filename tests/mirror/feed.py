"""Writes an app's changelog and journal as a worker would, so that a test decides every record and offset."""

import time

from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from msgspec import Raw

from processor.core.history import Entry
from processor.core.instance import Instance, Phase
from processor.kafka.topic_rules import wanted_configs
from processor.stored import changelog, journal, keys
from processor.stored.manifest import OwnTopics
from tests.operator.office import Office


class Feed(Office):
    def __enter__(self):
        servers = {"bootstrap.servers": self.kafka.bootstrap, "log_level": 0}
        self.admin, self.servers = AdminClient(servers), servers
        self.provision(1)
        self.reconnect()
        return self

    def reconnect(self):
        self.producer = Producer({**self.servers, "transactional.id": self.name, "message.max.bytes": 8 << 20})
        self.producer.init_transactions(60)

    def write(self, *groups, commit=True):
        self.producer.begin_transaction()
        for topic, key, value in (record for group in groups for record in group):
            self.producer.produce(self.topic(topic), value, key, 0)
        self.producer.flush(60)
        (self.producer.commit_transaction if commit else self.producer.abort_transaction)(60)

    def trim(self, topic):
        [answer] = self.admin.delete_records([TopicPartition(self.topic(topic), 0, -1)]).values()
        answer.result(60)

    def recreate(self, topic):
        name = self.topic(topic)
        self.admin.delete_topics([name])[name].result(60)
        self.until(lambda: name not in self.admin.list_topics(timeout=30).topics, "the topic to go")
        self.kafka.create(name, 1, **wanted_configs(OwnTopics.of(self.name))[name])
        self.reconnect()

    def shows(self, rows, history):
        """Waits for exactly these ids in `saga.instances`, and these ids with their numbers in `saga.history`."""
        query = "SELECT business_id || number FROM saga.history WHERE app = %s ORDER BY 1"

        def seen():
            if not self.sql("SELECT FROM pg_views WHERE schemaname = 'saga'"):
                return None
            return " ".join(sorted(self.statuses("acme"))), " ".join(each for (each,) in self.sql(query, self.name))

        try:
            self.until(lambda: seen() == (rows, history), "the mirror")
        except AssertionError:
            assert seen() == (rows, history)

    def gaps(self):
        return [reason for (reason,) in self.sql("SELECT reason FROM saga.gaps WHERE app = %s", self.name)]


def key(name):
    return keys.name_of("account", "acme", name).identity


def step(name, number=1, state=b"{}", at=None, **fields):
    """The two records of one step."""
    at, erased = at or int(time.time() * 1000), fields.get("phase") == Phase.ERASED
    instance = Instance(**{"phase": Phase.RUNNING, "run": 1, "started": at, **fields}, entries=number, updated=at)
    instance.state = None if erased else state
    entry = Entry("account", "acme", name, number, at, "event", "booked", "id", "applied", at, state=Raw(state))
    if erased:
        entry.kind, entry.input, entry.result, entry.detail = "command", "erase", "erased", "ann"
    page = journal.page([entry])
    return [("changelog", key(name), changelog.encode(instance)), ("journal", journal.ENTRIES, page)]
