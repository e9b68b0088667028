"""Loopback ports that stay free until their server binds them, and while it is down."""

import random
import socket
from collections import deque

from processor.core.errors import SagaError

HOST = "127.0.0.1"
# Below the ports that systems give to outgoing connections, any of which could take ours.
_PORTS = range(11000, 16000)
_CLAIMS_KEPT = 128
_claims: deque[socket.socket] = deque()


def free_port() -> int:
    """A free TCP port that no other caller is given, in this process or another."""
    for port in random.SystemRandom().sample(_PORTS, 200):
        # The UDP port of the same number is the claim: it is exclusive, and ends with the process.
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind((HOST, port))
            socket.create_server((HOST, port)).close()
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        if len(_claims) > _CLAIMS_KEPT:
            _claims.popleft().close()
        return port
    raise SagaError(f"Found no free port from {_PORTS[0]} to {_PORTS[-1]} on {HOST}. Stop what is using them.")
