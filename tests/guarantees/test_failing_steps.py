"""Guarantee 9."""

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType

from tests.guarantees.desk import HOUR, Desk, no_timeouts, now
from tests.guarantees.lab import Act, Open

FAILURES = {
    "raise": "ValueError",
    "exit": "SystemExit",
    "recurse": "RecursionError",
    "sleep": "ran for over 2 s",
    "spin": "ran for over 2 s",
    "mistype the state": "could not be read back",
    "store infinity": "could not be read back",
    "bloat the state": "over the limit of 2,097,152",
    "mistype an emission": "Report cannot be sent",
    "overflow an emission": "Report.n cannot be sent",
    "bloat an emission": "max.message.bytes",
    "emit too many bytes": "may emit 67,108,864 bytes",
    "ring beyond time": "outside the years 1 to 9999",
    "bloat a timeout": "pending timeouts are over 2,097,152 bytes",
    "spoil the input": "could not be read back",
}


def test_9_a_failing_step_leaves_no_trace_and_stops_only_its_instance_until_a_retry(desk):
    then = now() - HOUR
    with no_timeouts(desk):
        desk.open("a", "open", "ring", 3000, at=then)
        before = desk.instance()
        desk.send(Act("a", "failing", "fail until mended", 4000), at=then + 1000)
        desk.send(Act("a", "after"), at=then + 4000, partition=3)
        desk.send(Act("a", "before"), at=then + 2000)
        desk.noted("queued", 2)
    desk.pass_time()  # Another instance, with an event and a timeout.
    suspended = desk.instance()
    assert (suspended.status, suspended.state, suspended.timers) == ("suspended", before.state, before.timers)
    assert desk.seen(1) == ["open"]

    desk.mend()
    assert desk.seen(6) == ["open", "failing", "before", "bell of open", "after", "bell of a step that may fail"]


def test_9_a_failing_start_is_retried_before_the_events_that_came_early(desk):
    desk.send(Act("a", "early"))
    desk.noted("queued")
    desk.send(Open("a", "open", "fail until mended", HOUR))
    desk.noted("failed")
    desk.mend()
    assert desk.seen(2) == ["open", "early"]


def test_9_a_failing_timeout_suspends_its_instance_and_is_retried(desk):
    desk.send(Open("a", "bell", "ring to fail until mended"))
    assert desk.noted("failed") == "ValueError: Not mended yet."
    desk.send(Act("a", "later", "complete"), at=now() + 1)
    desk.noted("queued")
    assert desk.seen(1) == ["bell"]
    desk.mend()
    assert desk.reports(3)[1].data["seen"] == ["bell", "bell"]


def test_9_a_retry_before_the_fix_changes_nothing(desk):
    desk.open()
    desk.send(Act("a", "failing", "fail until mended", HOUR), Act("a", "next"))
    desk.noted("queued")
    assert desk.command("retry", failure=desk.instance().failure.id).status == "suspended"
    desk.mend()
    assert desk.seen(3) == ["open", "failing", "next"]


@pytest.mark.parametrize("deed", FAILURES)
def test_9_a_step_fails_and_can_be_skipped_if_it_tries_to(desk, deed):
    desk.open()
    desk.send(Act("a", "failing", deed), Act("a", "next"))
    assert FAILURES[deed] in desk.noted("failed")
    desk.mend("skip")
    assert desk.seen(2) == ["open", "next"]
    assert desk.reasons(1) == ["skipped"]


def test_9_slow_steps_do_not_fail_however_long_they_take_together(desk):
    desk.send(*(Open(str(case), "slow", "dawdle", 400) for case in range(6)))
    assert len(desk.reports(6)) == 6


def test_9_slow_timeouts_that_fall_due_together_are_committed_as_they_go(desk):
    then = now() - HOUR
    for case in range(8):
        desk.world.send_raw(**desk.record(Open(str(case), "slow", "ring to dawdle", 300)), timestamp=then, flush=False)
    sent = [report.message.timestamp()[1] for report in desk.reports(16) if len(report.data["seen"]) == 2]
    assert max(sent) - min(sent) > 600


@pytest.mark.parametrize("deed", ["stand still", "go to and fro"])
def test_9_timeouts_that_never_move_forward_fail(desk, deed):
    desk.send(Open("a", "open", deed), at=now() - HOUR)
    desk.world.until(lambda: len(desk.reports(0)) > 1000 or ("failed" in dict(desk.history())), "the loop's end")
    try:
        assert len(desk.reports(0)) < 1000
        assert "Move it forward" in desk.noted("failed")
    finally:
        desk.command("terminate", run=1)


def test_9_emissions_that_feed_themselves_without_end_fail(desk):
    desk.open()
    desk.send(Act("a", "again", "feed itself"), saga_hops=b"990")
    assert "emission 1,000 in a row" in desk.noted("failed")
    assert len(desk.reports(11)) == 11


def test_9_a_timeout_may_lie_at_either_end_of_time(desk):
    desk.send(Open("a", "open", "ring at the ends of time"))
    assert desk.seen(2) == ["open", "first"]
    assert desk.reports(2)[1].headers["ce_time"].startswith("0001-01-02T00:00:00")


def test_9_an_emission_fails_its_step_if_the_topic_s_limit_is_lowered_and_small_ones_still_pass(own_lab):
    desk, topic = Desk(own_lab), own_lab.topic("narrow")
    own_lab.start()
    desk.open("fits", "open", "send", 5000)
    lower = ConfigEntry("max.message.bytes", "2000", incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=[lower])
    admin = own_lab.kafka.admin
    admin.incremental_alter_configs([resource])[resource].result()
    own_lab.until(lambda: admin.describe_configs([resource])[resource].result()[lower.name].value == "2000", "Kafka")

    desk.send(Open("a", "open", "send", 5000))
    assert f"the topic {topic} takes 2,000" in desk.noted("failed")
    # Together they are far over the limit, and each is on one side of it or the other.
    sizes = range(1000, 2000, 5)
    for size in sizes:
        own_lab.send_raw(**desk.record(Open(str(size), "open", "send", size)), flush=False)
    desk.open("last")
    own_lab.settle()
    passed = [len(parcel.data["load"]) for parcel in own_lab.read("narrow")[1:]]
    assert len(passed) > 50
    assert passed == list(sizes[: len(passed)])
    assert "takes 2,000" in desk.noted("failed", case=str(sizes[len(passed)]))
