"""Guarantees 2 to 5: claims, tenants and emissions."""

from datetime import datetime
from uuid import UUID

import pytest

from tests.guarantees.desk import HOUR, Desk, no_timeouts, now
from tests.guarantees.lab import Act, Flash, Handover, Open, Remark

TRACE = {"traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", "tracestate": "vendor=1"}


def test_2_a_copy_of_an_applied_event_counts_once_on_whichever_partition(desk):
    desk.open()
    for partition in (0, 0, 1, 2, 3):
        desk.send(Act("a", "once"), id="same", partition=partition)
    desk.world.settle()
    desk.send(Act("a", "end"))
    assert desk.seen(3) == ["open", "once", "end"]


def test_2_a_copy_of_a_waiting_event_counts_once(desk):
    desk.send(Act("a", "early"), Act("a", "early"), id="same")
    desk.send(Act("a", "end"))
    desk.noted("queued", 2)
    desk.open()
    assert desk.seen(3) == ["open", "early", "end"]


def test_2_a_copy_of_a_dead_lettered_event_is_not_dead_lettered_again(desk):
    desk.open()
    desk.send(Open("a"), Open("a"), id="second")
    desk.send(Open("a"), id="third")
    assert [letter.headers["ce_id"] for letter in desk.letters(2)] == ["second", "third"]


def test_2_two_types_or_two_sources_that_share_an_id_both_apply(desk):
    desk.open(id="same")
    desk.send(Act("a", "no source"), id="same")
    desk.send(Act("a", "bank"), id="same", ce_source=b"bank")
    desk.send(Act("a", "shop"), id="same", ce_source=b"shop")
    desk.send(Act("a", "end"))
    assert desk.seen(5) == ["open", "no source", "bank", "shop", "end"]


def test_2_an_old_claim_of_a_long_lived_instance_still_holds(desk):
    desk.open()
    for number in [*range(100), *range(100)]:
        desk.world.send_raw(**desk.record(Act("a", n=number), str(number)), flush=False)
    desk.send(Act("a", n=100))
    assert [report.data["n"] for report in desk.reports(102)[1:]] == list(range(101))


def test_3_a_late_copy_of_the_starting_event_starts_nothing(desk):
    desk.open("a", "first", "complete", id="start")
    desk.send(Open("a", "copy"), id="start")
    desk.send(Open("a", "new"))
    assert desk.seen(2) == ["new"]
    desk.noted("started")
    assert desk.history() == [("completed", "first"), ("started", None)]


def test_3_claims_outlive_the_worker_and_its_disk(own_lab):
    desk, [worker] = Desk(own_lab), own_lab.start()
    desk.open("a", "first", "complete", id="start")
    worker.stop()
    desk.send(Open("a", "copy"), id="start")
    desk.send(Open("a", "new"))
    own_lab.start()
    assert desk.seen(2) == ["new"]


def test_3_no_old_timeout_reaches_a_new_run(desk):
    then = now() - HOUR
    with no_timeouts(desk):
        desk.open("a", "old run", "ring", 1000, at=then)
        desk.send(Act("a", "end", "complete"), at=then + 1)
        desk.reports(2)
        desk.open("a", "new run", at=then + 2)
    desk.pass_time()
    assert desk.seen(3) == ["new run"]


def test_3_claims_go_once_the_retention_has_passed_and_5_a_rerun_repeats_its_ids(desk):
    desk.send(Flash("a"), id="same")
    desk.world.until(lambda: desk.send(Flash("a"), id="same") or len(desk.reports(1)) > 1, "the claim to go")
    first, second = desk.reports(2)[:2]
    assert second.data["n"] - first.data["n"] >= 900
    assert (second.headers["ce_id"], second.data["seen"]) == (first.headers["ce_id"], first.data["seen"])


def test_4_one_business_id_in_two_tenants_is_two_instances(desk):
    other = Desk(desk.world, desk.home)
    for each in (desk, other):
        each.open("a", each.tenant, id="same")
    for each in (desk, other):
        each.send(Act("a"), id="same too")
        assert each.seen(2) == [each.tenant, "act"]


@pytest.mark.parametrize("joint", [":", "", "\0", "/"], ids=repr)
def test_4_where_the_tenant_ends_is_part_of_the_identity(desk, joint):
    parts = [desk.tenant, "b", "c", "d", "e"]
    # Four ways to cut one text: at least two of them share a home.
    for cut in range(1, 5):
        each, case = Desk(desk.world, tenant=joint.join(parts[:cut])), joint.join(parts[cut:])
        assert each.open(case, str(cut)).data["seen"] == [str(cut)]


@pytest.mark.parametrize("tenant", [None, b""])
def test_4_an_event_with_no_tenant_is_dead_lettered_before_any_step(desk, tenant):
    world = desk.world
    desk.send(Open(desk.tenant), ce_tenantid=tenant)
    [letter] = world.until(lambda: [x for x in world.read("dead-letters") if x.key == desk.tenant.encode()], "a letter")
    assert letter.headers["saga_reason"] == "missing-header"
    assert "ce_tenantid" in letter.headers["saga_error"]
    assert not [report for report in world.read("reports") if report.data["case"] == desk.tenant]


def test_5_an_emission_carries_the_actor_the_start_s_correlation_and_the_input_s_id_and_trace(desk):
    desk.open(id="start", ce_correlationid=b"journey")
    stamped, sent = now() - 60_000, now()
    trace = {name: value.encode() for name, value in TRACE.items()}
    desk.send(Act("a"), id="input", at=stamped, ce_correlationid=b"another", ce_authid=b"mallory", **trace)
    report = desk.reports(2)[1]
    headers = dict(report.headers)
    assert UUID(headers.pop("ce_id")).version == 8
    assert round(datetime.fromisoformat(headers.pop("ce_time")).timestamp() * 1000) == stamped
    assert headers == {
        "ce_specversion": "1.0",
        "ce_type": "lab.report",
        "content-type": "application/avro",
        "ce_source": "lab.case",
        "ce_authtype": "system",
        "ce_authid": "lab-robot",
        "ce_tenantid": desk.tenant,
        "ce_subject": "a",
        "ce_correlationid": "journey",
        "ce_causationid": "input",
        "saga_hops": "1",
        **TRACE,
    }
    assert (report.key, report.message.partition()) == (desk.tenant.encode(), desk.home)
    assert report.message.timestamp()[1] >= sent


def test_5_emissions_are_placed_as_java_places_them(desk):
    # Keys that murmur2 puts into partition 0 of 2, and librdkafka's own default into partition 1.
    for tenant in ("wonka", "oscorp"):
        assert Desk(desk.world, tenant=tenant).open(desk.tenant).message.partition() == 0


def test_5_a_timeout_s_emission_continues_the_trace_of_the_step_that_set_it(desk):
    desk.open(id="start")
    desk.send(Act("a", "act", "ring"), id="input", traceparent=TRACE["traceparent"].encode())
    headers = desk.reports(3)[2].headers
    assert (headers["traceparent"], headers["ce_correlationid"]) == (TRACE["traceparent"], "start")
    assert UUID(headers["ce_causationid"]).version == 8


def test_5_a_step_may_emit_several_of_one_type_each_with_its_own_id(desk):
    desk.send(Open("a", "open", "report twice"), Open("b", "open", "report twice"), id="same")
    assert len({report.headers["ce_id"] for report in desk.reports(4)}) == 4


def test_5_an_emission_is_what_it_was_when_the_step_emitted_it(desk):
    desk.send(Open("a", "open", "report and clear"))
    assert desk.seen(2) == ["open"]


def test_5_a_step_may_emit_only_types_that_it_declares(desk):
    desk.send(Open("a", "open", "emit the undeclared"))
    assert "emits Remark without declaring it" in desk.noted("failed")


def test_5_other_sagas_take_an_emission_as_their_input(desk):
    desk.send(Open("a", "open", "hand over"), id="start")
    reports = {report.headers["ce_source"]: report for report in desk.reports(3)}
    [handover] = [each for each in desk.world.read("handovers") if each.tenant == desk.tenant]
    for saga, text in [("lab.audit", "audited"), ("lab.archive", "filed")]:
        headers = reports[saga].headers
        assert reports[saga].data["seen"] == [text]
        assert (headers["ce_causationid"], headers["ce_correlationid"]) == (handover.headers["ce_id"], "start")
        assert headers["ce_authid"] == saga


def test_2_each_saga_that_takes_an_event_claims_it_for_itself(desk):
    desk.send(Handover("a"), Handover("a"), id="same", partition=1)
    desk.send(Handover("b"), partition=1)
    desk.reports(2, "b")
    assert sorted(report.data["seen"] for report in desk.reports(2, "a")) == [["audited"], ["filed"]]


def test_11_a_record_keyed_by_its_business_id_finds_its_instance(desk):
    for case in "abcdef":
        desk.open(case)
        desk.world.send_raw(**desk.record(Remark("by key")) | {"key": case.encode()})
        assert desk.seen(2, case) == ["open", "by key"]
