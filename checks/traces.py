"""Sends a worker's spans to Jaeger, and finds them through its query API.

Needs Go: neither Debian nor conda-forge has a Jaeger that speaks OTLP, so the first run builds it, for some minutes.
"""

import json
import subprocess

import pytest

from processor.devstack import Child, free_port
from processor.devstack.cache import cached
from tests.observability.test_traces import PARENT, emitted, send
from tests.operator.ledger import Booked, Opened
from tests.operator.office import Office
from tests.world import get

JAEGER, VERSION = "github.com/jaegertracing/jaeger/cmd/jaeger", "v1.75.0"


def build(entry):
    for words in ("mod init receiver", f"get -tool {JAEGER}@{VERSION}", f"build -buildvcs=false -o jaeger {JAEGER}"):
        subprocess.run(["go", *words.split()], cwd=entry, check=True)


@pytest.fixture
def jaeger(tmp_path):
    """The addresses of its OTLP receiver and of its query API."""
    otlp, query, grpc = (f"127.0.0.1:{free_port()}" for _ in range(3))
    config = {
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": otlp}}}},
        "exporters": {"jaeger_storage_exporter": {"trace_storage": "main"}},
        "extensions": {
            "jaeger_storage": {"backends": {"main": {"memory": {"max_traces": 1000}}}},
            "jaeger_query": {"storage": {"traces": "main"}, "http": {"endpoint": query}, "grpc": {"endpoint": grpc}},
        },
        "service": {
            "extensions": ["jaeger_storage", "jaeger_query"],
            "pipelines": {"traces": {"receivers": ["otlp"], "exporters": ["jaeger_storage_exporter"]}},
            "telemetry": {"metrics": {"level": "none"}},
        },
    }
    (tmp_path / "jaeger.yaml").write_text(json.dumps(config))
    command = [cached(f"jaeger-{VERSION}", build) / "jaeger", "--config", tmp_path / "jaeger.yaml"]
    with Child(command, tmp_path / "jaeger.log", {"OTEL_TRACES_SAMPLER": "always_off"}) as child:
        child.wait_until(lambda output: "Everything is ready" in output, "Jaeger")
        yield f"http://{otlp}", f"http://{query}"


def test_jaeger_shows_each_step_in_its_inputs_trace(kafka, registry, jaeger, tmp_path):
    otlp, query = jaeger

    def spans(trace, count):
        def found():
            status, text = get(f"{query}/api/traces/{trace}")
            return status == 200 and len((whole := json.loads(text)["data"][0])["spans"]) >= count and whole

        whole = office.until(found, f"{count} spans in Jaeger")
        assert {each["serviceName"] for each in whole["processes"].values()} == {office.name}
        for span in whole["spans"]:
            span["tags"], span["parent"] = {t["key"]: t["value"] for t in span["tags"]}, span["references"][0]["spanID"]
        return sorted(whole["spans"], key=lambda span: span["startTime"])

    with Office(kafka, registry, tmp_path, "") as office:
        office.provision(homes=1).start(env={"OTEL_EXPORTER_OTLP_ENDPOINT": otlp, "OTEL_BSP_SCHEDULE_DELAY": "50"})
        ending, _, failing = (send(office, "acme", each) for each in (Opened("a"), Opened("b"), Booked("b", -1)))
        office.settle()
        operator = office.operator()
        operator.retime(operator.target(None, "acme", "a"), None, None)

        opened, idle = spans(ending, 2)
        assert (opened["operationName"], opened["parent"]) == ("account opened", PARENT)
        assert (idle["operationName"], idle["parent"]) == ("account idle", opened["spanID"])
        assert {"span.kind": "consumer", "saga.tenant": "acme", "saga.business_id": "a"}.items() <= idle["tags"].items()
        assert emitted(office, "acme")["traceparent"] == f"00-{ending}-{idle['spanID']}-01"
        [failed] = spans(failing, 1)
        assert (failed["tags"]["error"], failed["tags"]["otel.status_description"]) == (True, "ValueError")
