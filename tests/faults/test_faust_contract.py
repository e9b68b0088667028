"""Faust does not promise the order in which it calls a transport. This fails when a new release changes it."""

import re
import sys

START = "Consumer.__init__ Tables.on_start Consumer.subscribe "
REBALANCE = "Consumer.rebalanced Tables.on_partitions_revoked Tables.on_rebalance "
TURN = "Consumer.deliver Turn.__enter__ Turn.__exit__ "
COMMIT = "Consumer.committing "
STOP = "Tables.on_stop Store.on_stop Consumer.on_stop "


def test_faust_starts_rebalances_and_stops_our_parts_in_order_and_never_during_a_turn(scene):
    worker = scene.open().spawn(command=[sys.executable, "-m", "tests.faults.eavesdropper"])
    scene.trade()
    scene.verify()
    other = scene.worker()
    scene.assigned(other, 1)
    scene.trade()
    scene.verify()
    worker.stop()

    calls = "".join(f"{call} " for call in re.findall(r"^call (\S+)", worker.output(), re.MULTILINE))
    work = f"({COMMIT})*{TURN}({TURN}|{COMMIT})*{COMMIT}"
    assert re.fullmatch(f"{START}{REBALANCE}{work}{REBALANCE}{work}{STOP}", calls), calls
