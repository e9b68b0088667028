"""An OTLP receiver over HTTP, on OpenTelemetry's own protobuf messages."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def attributes(holder):
    return {each.key: each.value.string_value for each in holder.attributes}


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.requests, self.status = f"http://127.0.0.1:{self.server_port}", [], 200
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def spans(self, tenant):
        scopes = [scope for _, sent in self.requests for each in sent.resource_spans for scope in each.scope_spans]
        return [span for scope in scopes for span in scope.spans if attributes(span)["saga.tenant"] == tenant]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        fits = (self.path, self.headers["Content-Type"]) == ("/v1/traces", "application/x-protobuf")
        status = self.server.status if fits else 404
        if status == 200:
            self.server.requests.append((self.headers, ExportTraceServiceRequest.FromString(body)))
        self.send_response(status)
        self.send_header("Content-Type", "application/x-protobuf")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_): ...
