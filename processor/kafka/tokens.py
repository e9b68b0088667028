"""OAUTHBEARER tokens from the user's own function, for providers such as MSK IAM."""

import os
import pkgutil
import sys
import time

from processor.core.errors import SagaError

_REMEDY = "It takes no arguments, and returns the token and when it expires, in seconds since 1970."


class Tokens:
    """librdkafka calls it, on a thread of its own, well before each client's token expires."""

    def __init__(self, name: str) -> None:
        if os.getcwd() not in sys.path:
            sys.path.insert(0, os.getcwd())
        try:
            self._provider = pkgutil.resolve_name(name)
        except Exception as error:
            raise SagaError(
                f"SAGA_KAFKA_TOKEN_PROVIDER names nothing that can be imported: {type(error).__name__}. "
                "Run from its project's folder, and install what it imports."
            ) from None
        self._token, self._expires, self._renew_at = "", 0.0, 0.0

    def __call__(self, _config: str | None = None) -> tuple[str, float]:
        # A worker has several clients, and they share a token for the first half of its life.
        if (now := time.time()) >= self._renew_at:
            self._token, self._expires = self._fetch(now)
            self._renew_at = (now + self._expires) / 2
        return self._token, self._expires

    def _fetch(self, now: float) -> tuple[str, float]:
        try:
            answer = self._provider()
        except Exception as error:  # Its text may hold a credential.
            raise SagaError(
                f"SAGA_KAFKA_TOKEN_PROVIDER raised {type(error).__name__}, so there is no token for Kafka. "
                "Call it yourself to see why."
            ) from None
        match answer:
            case (str(token), int(expires) | float(expires)) if now < expires < now + 10**9:
                return token, float(expires)
        raise SagaError(f"SAGA_KAFKA_TOKEN_PROVIDER gave no token that is still good. {_REMEDY}")
