"""Guarantee 1, through the loss of brokers."""

import signal
import time

from benchmarks.soaking import targets
from processor.devstack import Kafka
from tests.faults.scene import Scene, logged

PATIENT = {"pump.STUCK_SECONDS": 10}


def test_guarantee_1_holds_through_a_broker_restart_and_the_worker_waits_alive_and_says_so_once(registry, tmp_path):
    with Kafka(tmp_path / "kafka") as kafka, Scene(kafka, registry, tmp_path) as scene:
        worker = scene.open().worker(constants=PATIENT)
        scene.trade()
        scene.verify()
        scene.arm(worker, "after-offsets", "hold")
        scene.trade()
        scene.tripped(worker, "after-offsets")
        lines = len(logged(worker))
        kafka.kill()
        scene.release(worker, "after-offsets")

        deadline = time.monotonic() + PATIENT["pump.STUCK_SECONDS"] + 2
        scene.says(worker, 503, f"Kafka at {kafka.bootstrap}")
        while time.monotonic() < deadline:
            assert worker.get("/healthz") == (200, "alive\n")
            time.sleep(0.2)
        subjects = [line.get("waits_for", line["event"]) for line in logged(worker)[lines:]]
        assert "kafka" in subjects
        assert len(subjects) == len(set(subjects))

        kafka.start()
        scene.trade()
        scene.verify()
        worker.ready()


def test_a_producer_is_replaced_after_kafka_was_slow_to_commit(registry, tmp_path):
    """Its request may have been sent twice. Only a new epoch keeps a late copy from ending the next transaction."""
    with Kafka(tmp_path / "kafka") as kafka, Scene(kafka, registry, tmp_path) as scene:
        worker = scene.open().worker()
        scene.trade()
        scene.verify()
        scene.arm(worker, "committing", "hold")
        scene.trade()
        scene.tripped(worker, "committing")
        kafka.brokers[1].signal(signal.SIGSTOP)
        scene.release(worker, "committing")
        time.sleep(3)
        kafka.brokers[1].signal(signal.SIGCONT)
        scene.verify()
        scene.until(lambda: "Kafka was slow to commit" in worker.output(), "a new session")


def test_guarantee_1_holds_through_the_loss_of_a_partition_leader_and_of_each_coordinator(registry, tmp_path):
    quick = {"broker.session.timeout.ms": 3000}
    with Kafka(tmp_path / "kafka", 3, quick) as kafka, Scene(kafka, registry, tmp_path) as scene:
        worker = scene.open().worker({"SAGA_WORKER_NAME": "pod-0"})
        scene.trade()
        scene.verify()
        for point, find in [
            ("before-produce", lambda: targets.leader(kafka, scene.topic("changelog"), 0)),
            ("after-produce", lambda: targets.group_coordinator(kafka, scene.name)),
            ("after-offsets", lambda: targets.transaction_coordinator(kafka, f"{scene.name}:pod-0")),
        ]:
            targets.await_replicas(kafka)
            scene.arm(worker, point, "hold")
            scene.trade()
            scene.tripped(worker, point)
            kafka.kill(node := find())
            scene.release(worker, point)
            scene.trade()
            scene.order("acme", 1, seconds=0)
            scene.verify(120)
            worker.ready()
            kafka.start(node)
