"""Token providers. Kafka's own validator takes a token that is not signed."""

import json
import time
from base64 import urlsafe_b64encode

LIFE_SECONDS = 5


def short_lived():
    expires = int(time.time()) + LIFE_SECONDS
    parts = {"alg": "none"}, {"sub": "bearer", "iat": int(time.time()) - 1, "exp": expires}
    return "".join(urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts), expires


def refused():
    return "hunter2", time.time() + 60


def in_milliseconds():
    return "hunter2", time.time() * 1000


def failing():
    raise PermissionError("hunter2")
