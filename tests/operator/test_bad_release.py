"""What an operator does after a bad deploy, and after a saga has forgotten its instances."""

from collections import Counter

from tests.operator.ledger import Booked, Closed, Opened
from tests.operator.office import Office

COUNT, TENANTS = 50_000, 20


def test_fifty_thousand_instances_that_a_release_suspended_are_retried_with_one_command(
    kafka, registry, tmp_path, database
):
    with Office(kafka, registry, tmp_path, database) as office:
        office.provision()
        faulty, mirror = office.spawn(env={"LEDGER_BUG": "1"}), office.spawn("mirror")
        with office.publisher as publisher:
            for number in range(COUNT):
                name = str(number)
                for event in (Opened(name), Booked(name, 2), Booked(name, number + 3), Closed(name)):
                    publisher.publish(event, tenant=f"t{number % TENANTS}")
        office.settle(400)
        assert office.read("statements") == []
        faulty.stop()
        mirror.ready()
        status = office.until(
            lambda: (s := office.operator().status()).counts == {"account": {"suspended": COUNT}} and s, "it"
        )
        assert {"no-workers", "suspended"} <= {problem.code for problem in status.problems}

        office.start()
        result = office.ask("retry", "--all", "--error", "KeyError")
        assert [(each["input"], each["kind"], each["count"]) for each in result["causes"]] == [
            ("booked", "KeyError", COUNT)
        ]
        assert result["outcomes"] == {"done": COUNT}
        assert "suspended" not in result["statuses"]  # One whose batch was full is "running" until the next.
        endings = Counter(
            (each.tenant, (d := each.data)["account"], *d["amounts"]) for each in office.expect("statements", COUNT)
        )
        assert endings == Counter((f"t{n % TENANTS}", str(n), 2, n + 3) for n in range(COUNT))
        assert office.read("dead-letters") == []
        query = "SELECT count(*) FROM saga.instances WHERE status = 'completed'"
        office.until(lambda: office.sql(query) == [(COUNT,)], "the mirror", 200)


def test_erase_reaches_the_history_of_instances_that_have_expired(kafka, registry, tmp_path, database):
    with Office(kafka, registry, tmp_path, database, "tests.operator.ledger:forgetful") as office:
        office.provision()
        office.spawn(), office.spawn("mirror").ready()
        office.send(*(Opened(name, f"secret-{name}") for name in "abcdef"))
        office.until(lambda: len(office.sql("SELECT FROM saga.history")) == 6 and not office.statuses("acme"), "expiry")
        operator = office.operator()
        assert operator.show(operator.target(None, "acme", "a")).status == "expired"
        operator.erase("acme", "a")
        office.until(lambda: "secret-a" not in office.dump(), "one history to go", 20)
        assert "secret-b" in office.dump()
        operator.erase("acme")
        office.until(lambda: "secret" not in office.dump(), "every history to go", 20)
