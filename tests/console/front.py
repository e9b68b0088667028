"""A real console, and requests to it."""

import http.client
import json
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import urlencode

TOKENS = {name: f"{name}-0123456789abcdefghij" for name in ("operator", "ada", "reader", "acme")}
USERS = f"""
[ada]
token = "{TOKENS["ada"]}"
may = "act"

[reader]
token = "{TOKENS["reader"]}"
may = "read"

[acme]
token = "{TOKENS["acme"]}"
may = "act"
tenant = "acme"
"""
SETTINGS = {
    "SAGA_CONSOLE_TOKEN": TOKENS["operator"],
    "SAGA_CONSOLE_USERS": USERS,
    "SAGA_CONSOLE_HOSTS": "https://Sagas.example.com/, saga-console",
    "SAGA_LOG_LEVEL": "debug",
}


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Front:
    def __init__(self, process):
        self.process, self.url = process, f"http://{process.address}"

    def ask(self, path, user="ada", body=None, form=None, headers=None, method=None, wait=True, **query):
        """A POST if there is a body or a form. It follows no redirect, but waits for a job."""
        sent, data = {"Authorization": f"Bearer {TOKENS[user]}"} if user else {}, None
        if body is not None:
            sent["Content-Type"], data = "application/json", json.dumps(body)
        elif form is not None:
            sent["Content-Type"], data = "application/x-www-form-urlencoded", urlencode(form, doseq=True)
        address = f"{path}?{urlencode(query, doseq=True)}" if query else path
        with closing(http.client.HTTPConnection(self.process.address, timeout=90)) as connection:
            connection.request(method or ("GET" if data is None else "POST"), address, data, sent | (headers or {}))
            answer = connection.getresponse()
            answer = Answer(answer.status, answer.headers, answer.read().decode())
        while wait and answer.status == 202:
            answer = self.ask(answer.headers["Location"], user, headers=headers, wait=False)
        return answer

    def sign_in(self, user):
        """The header with the session's cookie."""
        answer = self.ask("/sign-in", None, form={"token": TOKENS[user]}, headers={"Origin": self.url})
        return {"Cookie": answer.headers["Set-Cookie"].partition(";")[0]}
