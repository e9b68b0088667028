import json
import uuid

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from tests.observability.receiver import Receiver, attributes
from tests.operator.ledger import Booked, Closed, Opened
from tests.operator.office import Office

PARENT = "00f067aa0ba902b7"


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def office(kafka, registry, receiver, tmp_path_factory):
    with Office(kafka, registry, tmp_path_factory.mktemp("office"), "") as office:
        office.env |= {
            "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url,
            "OTEL_EXPORTER_OTLP_HEADERS": "api-key=private-key",
            "OTEL_RESOURCE_ATTRIBUTES": "deployment.environment.name=test",
            "OTEL_BSP_SCHEDULE_DELAY": "50",
        }
        [office.worker] = office.provision(homes=1).start()
        yield office


@pytest.fixture
def tenant():
    return uuid.uuid4().hex[:8]


def send(office, tenant, event, flags="01", header=None):
    """Sends it in a trace of its own, and gives the trace's id."""
    trace, record = uuid.uuid4().hex, office.record(event, tenant)
    context = [("traceparent", header or f"00-{trace}-{PARENT}-{flags}"), ("tracestate", "vendor=1")]
    office.send_raw(**record | {"headers": [*record["headers"], *context]})
    return trace


def spans(office, receiver, tenant, count):
    office.until(lambda: len(receiver.spans(tenant)) >= count, f"{count} spans")
    return receiver.spans(tenant)


def emitted(office, tenant):
    office.statements(tenant, 1)
    return next(each.headers for each in office.read("statements") if each.tenant == tenant)


def test_each_step_continues_its_inputs_trace_and_is_the_parent_of_its_emissions(office, receiver, tenant):
    traces = [send(office, tenant, event) for event in (Opened("a"), Booked("a", 1), Closed("a"))]
    found = spans(office, receiver, tenant, 3)
    assert [span.name for span in found] == ["account opened", "account booked", "account closed"]
    assert [span.trace_id.hex() for span in found] == traces
    assert {(span.parent_span_id.hex(), span.kind) for span in found} == {(PARENT, Span.SPAN_KIND_CONSUMER)}
    headers = emitted(office, tenant)
    assert (headers["traceparent"], headers["tracestate"]) == (
        f"00-{traces[2]}-{found[2].span_id.hex()}-01",
        "vendor=1",
    )
    assert attributes(found[2]) == {
        "messaging.system": "kafka",
        "messaging.message.id": headers["ce_causationid"],
        "saga.name": "account",
        "saga.tenant": tenant,
        "saga.business_id": "a",
        "saga.input": "closed",
        "saga.status": "completed",
    }
    sent_headers, request = receiver.requests[-1]
    wanted = {"service.name": office.name, "deployment.environment.name": "test"}
    assert wanted.items() <= attributes(request.resource_spans[0].resource).items()
    assert sent_headers["api-key"] == "private-key"


def test_the_tracing_extension_of_cloudevents_is_continued_too(office, receiver, tenant):
    record = office.record(Opened("a"), tenant)
    office.send_raw(**record | {"headers": [*record["headers"], ("ce_traceparent", f"00-{'ab' * 16}-{PARENT}-01")]})
    [span] = spans(office, receiver, tenant, 1)
    assert (span.trace_id.hex(), span.parent_span_id.hex()) == ("ab" * 16, PARENT)


def test_a_timeout_is_a_child_of_the_step_that_scheduled_it(office, receiver, tenant):
    trace, operator = send(office, tenant, Opened("a")), office.operator()
    office.settle()
    operator.retime(operator.target(None, tenant, "a"), None, None)
    opened, idle = spans(office, receiver, tenant, 2)
    assert (idle.name, idle.trace_id.hex(), idle.parent_span_id) == ("account idle", trace, opened.span_id)
    assert emitted(office, tenant)["traceparent"] == f"00-{trace}-{idle.span_id.hex()}-01"


def test_a_failure_shows_only_its_kind_and_what_waited_keeps_its_own_trace(office, receiver, tenant):
    _, failing, waiting = (send(office, tenant, e) for e in (Opened("a", "private"), Booked("a", -1), Booked("a", 1)))
    office.settle()
    operator = office.operator()
    for action in ("retry", "skip"):
        operator.mend(action, operator.target(None, tenant, "a"))
    _, *found = spans(office, receiver, tenant, 4)
    assert [(span.trace_id.hex(), span.parent_span_id.hex(), span.status) for span in found] == [
        *[(failing, PARENT, Status(code=Status.STATUS_CODE_ERROR, message="ValueError"))] * 2,
        (waiting, PARENT, Status()),
    ]
    assert "private" not in str(found)


def test_an_unsampled_trace_is_passed_on_with_no_span_and_a_broken_one_is_replaced(office, receiver, tenant):
    send(office, tenant, Opened("a"), "00")
    trace = send(office, tenant, Closed("a"), "00")
    send(office, tenant, Opened("b"), header=b"\xff-nonsense")
    [span] = spans(office, receiver, tenant, 1)
    assert (attributes(span)["saga.business_id"], span.parent_span_id) == ("b", b"")
    assert emitted(office, tenant)["traceparent"].split("-")[1::2] == [trace, "00"]


def test_an_exporter_that_is_not_installed_is_named(office):
    done = office.run("run", check=False, env={"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"})
    assert done.returncode == 1 and "opentelemetry-exporter-otlp-proto-grpc" in done.stderr


def test_a_receiver_that_fails_holds_up_neither_steps_nor_a_stop(office, receiver, tenant):
    receiver.status = 503
    office.send(Opened("a"), Closed("a"), tenant=tenant)
    assert office.statements(tenant, 1) and not receiver.spans(tenant)
    office.worker.stop()
    assert all(json.loads(line) and "private" not in line for line in office.worker.output().splitlines())
