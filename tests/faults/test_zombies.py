"""Guarantee 1, through a frozen worker that wakes after another has taken its homes."""

import signal
import time

import pytest

from tests.faults.scene import QUICK, TRANSACTION_POINTS

# Kafka would end the zombie's transaction sooner or later. These tests have it wake before that.
# Its records leave only when they are flushed.
ZOMBIE = {**QUICK, "SAGA_KAFKA_TRANSACTION_TIMEOUT_MS": "900000", "SAGA_KAFKA_LINGER_MS": "5000"}


def freeze_at(scene, point):
    zombie = scene.open().worker(ZOMBIE)
    scene.trade()
    scene.verify()
    scene.arm(zombie, point, "SIGSTOP")
    scene.trade()
    scene.tripped(zombie, point)
    return zombie


def wake_and_verify(scene, zombie):
    zombie.signal(signal.SIGCONT)
    scene.until(lambda: not list(zombie.wires.iterdir()), "the zombie to go on")
    scene.assigned(zombie, 1)
    scene.trade()
    scene.verify()


@pytest.mark.parametrize("point", [*TRANSACTION_POINTS, "offsets-ahead-of-records"])
def test_guarantee_1_a_step_is_atomic_when_a_worker_freezes_in_its_transaction(scene, point):
    """The successor leaves the zombie's producer alone, so only the group's offsets stand between the two."""
    zombie = freeze_at(scene, point)
    successor = scene.worker(spares_zombies=True)
    scene.assigned(successor, 2)
    if point not in ("before-produce", "after-commit"):
        time.sleep(1)  # Time to get ahead of a transaction that may yet commit, which it must not.
        scene.says(successor, 503, "Restoring")
    else:
        scene.verify()
    wake_and_verify(scene, zombie)


def test_a_zombie_whose_transaction_its_successor_aborted_rejoins(scene):
    zombie = freeze_at(scene, "after-offsets")
    scene.worker()
    scene.verify()
    wake_and_verify(scene, zombie)


@pytest.mark.parametrize("point", ["firing", "before-produce"])
def test_guarantee_1_a_zombie_cannot_commit_a_transaction_that_only_fires_a_timeout(scene, point):
    zombie = scene.open().worker(ZOMBIE).ready()
    scene.arm(zombie, point, "SIGSTOP")
    scene.order("acme", 1, seconds=1)
    scene.tripped(zombie, point)
    scene.worker(spares_zombies=True)
    scene.verify()
    wake_and_verify(scene, zombie)
