"""Books a flight, a hotel and a car in turn. If one is refused or stays silent, it cancels in reverse order."""

from datetime import timedelta
from enum import StrEnum
from typing import Self
from uuid import UUID

from processor import App, Event, Saga, Step, Timeout, Topic, handles, starts, unmatched

trips, requests, replies = Topic("trips"), Topic("booking-requests"), Topic("booking-replies")

ATTEMPTS = 3
PATIENCE = timedelta(seconds=2)  # For the first attempt. Each one after it waits twice as long.


class Leg(StrEnum):
    FLIGHT = "flight"
    HOTEL = "hotel"
    CAR = "car"


class TripRequested(Event, type="trips.requested.v1", topic=trips):
    trip_id: str
    legs: list[Leg]


class TripConfirmed(Event, type="trips.confirmed.v1", topic=trips):
    trip_id: str


class TripFailed(Event, type="trips.failed.v1", topic=trips):
    trip_id: str
    reason: str
    uncancelled: list[Leg]  # Someone has to call these suppliers.


# A supplier acts once on each reference, and refuses one that it was told to cancel.
class Book(Event, type="bookings.book.v1", topic=requests, key="trip_id"):
    trip_id: str
    leg: Leg
    reference: UUID


class Cancel(Event, type="bookings.cancel.v1", topic=requests, key="trip_id"):
    trip_id: str
    leg: Leg
    reference: UUID


class Booked(Event, type="bookings.booked.v1", topic=replies):
    trip_id: str
    reference: UUID


class Refused(Event, type="bookings.refused.v1", topic=replies):
    trip_id: str
    reference: UUID


class Cancelled(Event, type="bookings.cancelled.v1", topic=replies):
    trip_id: str
    reference: UUID


class NoReply(Timeout, name="no-reply"):
    attempt: int


Acts = Step[Book | Cancel | TripConfirmed | TripFailed]


class Trip(Saga, name="travel.trip", id="trip_id"):
    ahead: list[Book]
    asked: list[Book] = []  # What a supplier holds, or may hold. The last is the one that we wait for.
    failure: str | None = None  # Once set, `asked` is being cancelled.
    uncancelled: list[Leg] = []

    @starts()
    @classmethod
    def request(cls, trip: TripRequested, step: Acts) -> Self:
        saga = cls([Book(trip.trip_id, leg, step.new_id()) for leg in trip.legs])
        saga.go_on(step)
        return saga

    @handles()
    def hear(self, reply: Booked | Refused | Cancelled, step: Acts) -> None:
        # Retries bring second and late replies. Only the answer to the open question counts.
        if reply.reference != self.asked[-1].reference or isinstance(reply, Cancelled) != bool(self.failure):
            return
        if isinstance(reply, Refused):
            self.failure = f"{self.asked[-1].leg} refused"
        if not isinstance(reply, Booked):
            self.asked.pop()
        self.go_on(step)

    @handles()
    def wait_no_longer(self, silence: NoReply, step: Acts) -> None:
        if silence.attempt < ATTEMPTS:
            self.ask(silence.attempt + 1, step)
            return
        if self.failure:
            self.uncancelled.append(self.asked.pop().leg)
        else:
            self.failure = f"{self.asked[-1].leg} silent"  # It may be booked all the same, so it is cancelled too.
        self.go_on(step)

    @unmatched()
    @classmethod
    def ignore_late(cls, reply: Booked | Refused | Cancelled, step: Step) -> None:
        """The trip has ended, and what it asked for is confirmed, cancelled or reported."""

    def go_on(self, step: Acts) -> None:
        if self.failure and self.asked:
            self.ask(1, step)
        elif self.failure:
            step.emit(TripFailed(step.business_id, self.failure, self.uncancelled))
            step.complete("failed")
        elif self.ahead:
            self.asked.append(self.ahead.pop(0))
            self.ask(1, step)
        else:
            step.emit(TripConfirmed(step.business_id))
            step.complete("confirmed")

    def ask(self, attempt: int, step: Step[Book | Cancel]) -> None:
        booking = self.asked[-1]
        step.emit(Cancel(booking.trip_id, booking.leg, booking.reference) if self.failure else booking)
        step.schedule(NoReply(attempt), after=PATIENCE * 2 ** (attempt - 1), key="reply")


app = App("travel", sagas=[Trip])
