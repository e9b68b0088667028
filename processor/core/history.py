"""One entry of an instance's history. Its fields are stored by position: a new one goes last, with a default."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Raw, Struct

Kind = Literal["event", "timeout", "command"]
Result = Literal[
    "started", "applied", "completed", "unmatched", "queued", "failed", "dead-lettered", "dropped", "erased"
]

Retimed = tuple[str, str | None, int | None]  # A timeout's name, its key, and its due time or None if it was cancelled.

NOTHING = Raw(b"null")


class Entry(Struct, array_like=True, gc=False):
    saga: str
    tenant: str
    business_id: str
    number: int  # Counts from 1 in each instance, with no gaps.
    at: int  # When it happened.
    kind: Kind
    input: str  # An event's type, a timeout's name or a command's action.
    input_id: str
    result: Result
    time: int = 0  # The step's time.
    payload: Any = None
    state: Raw = NOTHING  # After the step, if it changed or made one.
    emissions: Any = ()  # Each is [type, id, payload].
    traceparent: str | None = None
    detail: str | None = None  # The outcome, the error, the dead letter's reason or who gave the command.
    timeouts: Sequence[Retimed] = ()
