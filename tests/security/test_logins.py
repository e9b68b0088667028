import json
import re
import time

import pytest
from confluent_kafka import KafkaException

from processor.core.errors import SagaError
from processor.devstack import free_port
from processor.examples.fulfilment import OrderPlaced, PaymentReceived
from processor.kafka.cluster import Cluster
from processor.settings import load_settings
from tests.security import tokens
from tests.security.certificates import Authority
from tests.security.secured import PASSWORD, LoginServer


@pytest.fixture
def stranger(tmp_path):
    return Authority(tmp_path, "theirs")


def connect(env):
    return Cluster(load_settings(env)).admin


def refusal(env):
    with pytest.raises(SagaError) as caught:
        connect(env)
    assert PASSWORD[:7] not in str(caught.value)
    return str(caught.value)


def provider(kafka, name):
    return kafka.reach("OAUTH", token_provider=f"tests.security.tokens:{name}")


def order(world, number):
    world.send(OrderPlaced(f"order-{number}", 1, 600), PaymentReceived(f"order-{number}", 5))
    assert world.expect("shipping", number)[-1].data["order_id"] == f"order-{number}"


FAULTS = {
    "wrong password": (lambda k, _: k.scram("nobody"), "login failed .*invalid credentials.*SASL_PASSWORD.$"),
    "quoted password": (lambda k, _: k.scram(k.add_user(), sasl_password=f'"{PASSWORD}"'), "has quotes"),
    "wrong mechanism": (lambda k, _: k.scram("a", sasl_mechanism="plain"), "SCRAM-SHA-512. Check .*_MECHANISM"),
    "untrusted broker": (lambda k, other: k.scram("a", ssl_ca_location=other.path), "not trusted.*SSL_CA_LOCATION"),
    "another host's certificate": (lambda k, _: k.reach("MISNAMED"), "not trusted.*host name"),
    "untrusted client": (lambda k, other: k.mutual("a", other), "this client's certificate"),
    "no TLS": (lambda k, _: {"SAGA_KAFKA_BOOTSTRAP": k.addresses["SCRAM"]}, "SAGA_KAFKA_SECURITY_PROTOCOL"),
    "nothing listens": (lambda *_: {"SAGA_KAFKA_BOOTSTRAP": f"127.0.0.1:{free_port()}"}, "Connection refused"),
    "refused token": (lambda k, _: provider(k, "refused"), "invalid_token.*SAGA_KAFKA_TOKEN_PROVIDER"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_connection_that_cannot_work_is_explained_and_does_not_time_out(secured_kafka, stranger, fault):
    reach, said = FAULTS[fault]
    env = reach(secured_kafka, stranger)
    assert re.match(f"Kafka at {env['SAGA_KAFKA_BOOTSTRAP']} failed to accept a connection: .*{said}", refusal(env))


@pytest.mark.parametrize(
    ("name", "said"), [("failing", "PermissionError"), ("in_milliseconds", "in seconds"), ("absent", "imported")]
)
def test_a_token_provider_that_does_not_work_is_named(secured_kafka, name, said):
    assert re.match(f"SAGA_KAFKA_TOKEN_PROVIDER .*{said}", refusal(provider(secured_kafka, name)))


def test_a_fenced_producer_raises_and_prints_nothing_beside_the_log(secured_kafka, capfd):
    cluster = Cluster(load_settings({"SAGA_KAFKA_BOOTSTRAP": secured_kafka.bootstrap}))
    secured_kafka.create("fenced", 1)
    old, new = (cluster.producer(fixed={"transactional.id": "fenced"}) for _ in range(2))
    old.init_transactions(60)
    new.init_transactions(60)
    old.begin_transaction()
    old.produce("fenced", b"")
    with pytest.raises(KafkaException, match="fenced"):
        old.commit_transaction(60)
    assert capfd.readouterr().err == ""


def test_a_worker_runs_over_mutual_tls(world):
    world.provision()
    world.kafka.grant("certified", world.rights("worker"))
    world.start(env=world.kafka.mutual("certified"))
    order(world, 1)


def test_a_worker_outlives_the_tokens_of_its_provider(world):
    world.provision()
    world.kafka.grant("bearer", world.rights("worker"))
    world.start(env=provider(world.kafka, "short_lived"))
    order(world, 1)
    time.sleep(tokens.LIFE_SECONDS)
    order(world, 2)


class Issuer(LoginServer):
    def answer(self, request, body):
        return 200, json.dumps({"access_token": tokens.short_lived()[0]}).encode()


def test_tokens_come_from_an_openid_issuer_by_librdkafkas_own_settings(secured_kafka, authority):
    with Issuer(authority, "saga:hunter2") as issuer:
        oidc = {"method": "oidc", "client_id": "saga", "client_secret": "hunter2", "token_endpoint_url": issuer.url}
        settings = {f"sasl_oauthbearer_{key}": value for key, value in oidc.items()}
        env = secured_kafka.reach("OAUTH", sasl_mechanism="OAUTHBEARER", https_ca_location=authority.path, **settings)
        assert connect(env).list_topics(timeout=30).brokers
        issuer.login = "saga:rotated"
        assert re.search("login failed .*SAGA_KAFKA_SASL_OAUTHBEARER_", refusal(env))


def test_a_wrong_password_or_certificate_for_postgresql_is_explained(world, secured_postgres, stranger):
    world.provision()
    user = secured_postgres.add_owner()
    for env, said in [
        (secured_postgres.reach(user, password=f"{PASSWORD}!"), "password authentication failed"),
        (secured_postgres.reach(user, authority=stranger), "certificate verify failed"),
    ]:
        done = world.saga("mirror", world.app, env=env, check=False)
        assert done.returncode == 1
        assert re.search(f"PostgreSQL at 127.0.0.1:{secured_postgres.port} .*{said}", done.stderr)


def test_a_registry_that_refuses_the_password_causes_no_dead_letter(world, secured_registry):
    world.provision()
    [worker] = world.start(env=secured_registry.reach())
    login, secured_registry.login = secured_registry.login, "saga:rotated"
    world.send(OrderPlaced("order-1", 1, 600), PaymentReceived("order-1", 5))
    said = f"The schema registry at {secured_registry.url} .*401.*credentials"
    world.until(lambda: re.search(said, worker.output()), "the worker to say why it waits")
    secured_registry.login = login
    world.expect("shipping", 1)
    assert not world.reasons()
