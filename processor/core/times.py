"""The engine counts time in milliseconds since 1970, as Kafka does."""

from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)


def to_millis(moment: datetime) -> int:
    """Rounds up, so that a timeout is never early."""
    return -((EPOCH - moment) // MILLISECOND)


def to_datetime(millis: int) -> datetime:
    return EPOCH + MILLISECOND * millis


EARLIEST = to_millis(datetime.min.replace(tzinfo=UTC))
LATEST = to_millis(datetime.max.replace(tzinfo=UTC)) - 1
