from processor.examples.trip import (
    Book,
    Booked,
    Cancel,
    Cancelled,
    Leg,
    Refused,
    Trip,
    TripConfirmed,
    TripFailed,
    TripRequested,
    app,
)
from processor.testing import explore, maybe

FLIGHT, HOTEL, CAR = Leg
REQUEST = TripRequested("t", [FLIGHT, HOTEL, CAR])


def answer(kit, reply):
    return kit.send(reply("t", kit.emitted()[-1].reference))


def requests(kit):
    return [(type(each), each.leg) for each in kit.emitted() if isinstance(each, Book | Cancel)]


def test_a_trip_is_confirmed_once_every_leg_is_booked(saga_kit):
    kit = saga_kit(app)
    kit.send(REQUEST)
    assert [answer(kit, Booked) for _ in Leg][-1] == [TripConfirmed("t")]
    assert requests(kit) == [(Book, FLIGHT), (Book, HOTEL), (Book, CAR)]


def test_a_refusal_cancels_what_was_booked_in_reverse_order(saga_kit):
    kit = saga_kit(app)
    kit.send(REQUEST)
    for reply in (Booked, Booked, Refused, Cancelled, Cancelled):
        answer(kit, reply)
    assert requests(kit)[3:] == [(Cancel, HOTEL), (Cancel, FLIGHT)]
    assert kit.emitted()[-1] == TripFailed("t", "car refused", [])


def test_a_silent_supplier_is_asked_again_with_backoff_then_cancelled_and_reported(saga_kit):
    kit = saga_kit(app)
    kit.send(REQUEST)
    kit.advance(minutes=1)
    assert requests(kit) == [(Book, FLIGHT)] * 3 + [(Cancel, FLIGHT)] * 3
    assert [(each.sent - kit.started).seconds for each in kit.emissions] == [0, 2, 6, 14, 16, 20, 28]
    assert kit.emitted()[-1] == TripFailed("t", "flight silent", [FLIGHT])


def test_in_any_order_a_booking_ends_confirmed_cancelled_or_reported():
    def suppliers(event):
        match event:
            case Book(trip_id, _, reference):
                return maybe(Booked(trip_id, reference), Refused(trip_id, reference))
            case Cancel(trip_id, _, reference):
                return maybe(Cancelled(trip_id, reference))

    def nothing_is_left_booked(kit):
        [ending] = kit.emitted(TripConfirmed) + kit.emitted(TripFailed)
        booked, refused, cancelled = ({e.reference for e in kit.sent(kind)} for kind in (Booked, Refused, Cancelled))
        for booking in kit.emitted(Book):
            if isinstance(ending, TripConfirmed):
                assert booking.reference in booked - cancelled
            else:
                assert booking.reference in refused | cancelled or booking.leg in ending.uncancelled
        assert kit.instance(Trip, "t").timeouts == kit.dead_letters == []

    assert explore(app, [REQUEST], replies=suppliers, at_end=nothing_is_left_booked).endings > 50


def test_on_kafka_a_silent_hotel_is_asked_again_and_its_refusal_cancels_the_flight(world):
    def latest(kind, leg, count=1):
        def found():
            seen = [each for each in world.read("booking-requests") if each.type == kind.__declared__.type]
            asked = [each.data["reference"] for each in seen if each.data["leg"] == leg]
            return len(asked) >= count and asked[-1]

        return world.until(found, f"{kind.__name__} for the {leg}")

    world.app = "processor.examples.trip:app"
    world.provision().start()
    world.send(REQUEST)
    world.send(Booked("t", latest(Book, FLIGHT)))
    world.send(Refused("t", latest(Book, HOTEL, count=2)))
    world.send(Cancelled("t", latest(Cancel, FLIGHT)))
    assert world.expect("trips", 2)[1].data == {"trip_id": "t", "reason": "hotel refused", "uncancelled": []}
