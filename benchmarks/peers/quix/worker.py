"""The fulfilment job on Quix Streams, exactly-once.

The deadline is recorded, but never fires: Quix Streams has no public timer, and state is reachable only from a record
with the same key. Avro goes straight through fastavro, which is faster than the library's AvroDeserializer.
"""

import os

from quixstreams import Application

from benchmarks.peers import job

COMMIT_MS = int(os.environ["COMMIT_MS"])

app = Application(
    broker_address=job.BOOTSTRAP,
    consumer_group="shipping",
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    state_dir=os.environ["SAGA_STATE_DIR"],
    commit_interval=COMMIT_MS / 1000,
    consumer_poll_timeout=0.01,  # With two inputs, a poll waits this long for a full buffer. The default is 1 s.
    broker_availability_timeout=0,  # Saves two checks per record.
    consumer_extra_config=dict(job.CONSUMER),
    producer_extra_config={**job.PRODUCER, "linger.ms": COMMIT_MS / 2, "retry.backoff.ms": 1},
    loglevel="WARNING",
)


def handle(value, _key, timestamp, headers, state):
    """The state is already scoped to the record's key, which is the tenant."""
    if (event := job.decode(value, headers, timestamp)) is None:
        return []
    order = state.get(event.order) or job.new_order()
    if not job.claim(order, event):
        return []
    fulfilled = job.step(order, event)
    state.set(event.order, order)
    return [job.ending(job.FULFILLED, order, event)] if fulfilled else []


orders, payments = (app.dataframe(app.topic(name, value_deserializer="bytes")) for name in ("orders", "payments"))
endings = orders.concat(payments).apply(handle, stateful=True, metadata=True, expand=True)
endings = endings.set_headers(lambda ending, *_: ending[1]).apply(lambda ending: ending[0])
endings.to_topic(app.topic("shipping", value_serializer="bytes"))

if __name__ == "__main__":
    app.run()
