import re
from pathlib import Path

import pytest

from processor.core.errors import SagaError
from processor.kafka import cluster
from processor.kafka.cluster import Cluster
from processor.kafka.options import GUARDED, Options
from processor.settings import Settings, load_settings, variable_of
from processor.wire.registry import Registry

PAGE = Path(__file__).parent.parent / "docs/settings.md"
SECRET = "hunter2"
LOGIN = {"security_protocol": "sasl_ssl", "sasl_mechanism": "plain", "sasl_username": "me", "sasl_password": SECRET}


def load(**values):
    return load_settings({variable_of(key): str(value) for key, value in values.items()})


def refusal(action):
    with pytest.raises(SagaError) as caught:
        action()
    assert SECRET not in str(caught.value)
    return str(caught.value)


def kafka(**values):
    return load(**{f"kafka_{key}": value for key, value in {"bootstrap": "127.0.0.1:1", **values}.items()})


@pytest.mark.parametrize(
    ("field", "typed", "meant"),
    [
        ("kafka_bootstrap", '"a:9092, b:9092,"\r', "a:9092,b:9092"),
        ("kafka_bootstrap", "\ufeffa:9092; b:9092\n[::1]:9092\u00a0", "a:9092,b:9092,[::1]:9092"),
        ("topics", "'a = x,\nb=y; a=x'", {"a": "x", "b": "y"}),
        ("http_bind", "[::1]:80", ("::1", 80)),
        ("http_bind", ":80", ("127.0.0.1", 80)),
        ("log_level", "WARN", "warning"),
        ("state_dir", "~/state", Path.home() / "state"),
        ("state_memory_mb", " '256' ", 256),
        ("worker_name", '""', None),
    ],
)
def test_a_value_is_read_as_it_was_meant(field, typed, meant):
    assert getattr(load(**{field: typed}), field) == meant


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("jdbc:postgresql://db/x?user=a@b&password=c", "postgresql://db/x?user=a@b&password=c"),
        ("postgresql+psycopg://u:p%40@a:1,b:2/x", "postgresql://u:p%40@a:1,b:2/x"),
        ("postgres:///x?host=/run/postgresql", "postgres:///x?host=/run/postgresql"),
        ("host=db password='a b'", "host=db password='a b'"),
    ],
)
def test_a_postgresql_url_from_another_tool_is_taken(typed, meant):
    assert load(postgres_url=typed).need("postgres_url") == meant


@pytest.mark.parametrize(
    ("field", "typed"),
    [
        *(
            (field, f"user:{SECRET}@what ever=")
            for field in sorted(Settings.model_fields.keys() - {"kafka", "registry", "state_dir", "postgres_url"})
            if not field.startswith("console")
        ),
        ("kafka_bootstrap", "a:9092 # production"),
        ("kafka_bootstrap", "a:99999"),
        ("registry_url", "registry:8081"),
        ("topics", "a=x,a=y"),
        ("state_memory_mb", "1Gi"),
        ("step_timeout_seconds", "1,5"),
        ("step_timeout_seconds", "nan"),
        ("kafka_sasl_password", f"{SECRET}\udcff"),
    ],
)
def test_a_wrong_value_is_refused_by_name_and_never_quoted(field, typed):
    assert refusal(lambda: load(**{field: typed})).startswith(f"{variable_of(field)} is wrong: ")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("kafka_bootstrap_servers", "KAFKA_BOOTSTRAP"), ("kafka_boostrap", "KAFKA_BOOTSTRAP"), ("http_port", "HTTP_BIND")],
)
def test_a_misspelt_name_is_refused_with_the_right_one(typed, meant):
    assert refusal(lambda: load(**{typed: 80})).endswith(f"Perhaps you meant SAGA_{meant}.")


@pytest.mark.parametrize("service", ["SAGA", "SAGA_WORKER", "SAGA_KAFKA", "SAGA_KAFKA_BOOTSTRAP", "SAGA_REGISTRY"])
def test_what_kubernetes_injects_for_a_service_is_no_setting(service):
    injected = {
        "SERVICE_HOST": "10.0.0.1",
        "SERVICE_PORT": "80",
        "SERVICE_PORT_HTTP": "80",
        "PORT": "tcp://10.0.0.1:80",
        "PORT_80_TCP": "tcp://10.0.0.1:80",
        "PORT_80_TCP_PROTO": "tcp",
        "PORT_80_TCP_PORT": "80",
        "PORT_80_TCP_ADDR": "10.0.0.1",
    }
    assert load_settings({f"{service}_{name}": value for name, value in injected.items()}) == Settings()


@pytest.mark.parametrize("saved", [b' "p w" ', b' "p w" \n', b' "p w" \n  \n', b'\xef\xbb\xbf "p w" \r\n'])
def test_a_secret_comes_from_a_file_as_it_is_but_for_the_line_end(tmp_path, saved):
    (tmp_path / "secret").write_bytes(saved)
    settings = load(kafka_sasl_password_file=tmp_path / "secret")
    assert settings.kafka["sasl.password"].get_secret_value() == ' "p w" '


@pytest.mark.parametrize(
    ("saved", "said"),
    [
        (None, "No such file"),
        (b"\n", "empty"),
        (SECRET.encode("utf-16"), "not UTF-8"),
        (b"x" * 2**21, "over 1,048,576"),
    ],
    ids=["absent", "empty", "utf-16", "huge"],
)
def test_a_file_that_holds_no_value_is_refused(tmp_path, saved, said):
    if saved is not None:
        (tmp_path / SECRET).write_bytes(saved)
    assert re.match(f"SAGA_POSTGRES_URL_FILE .*{said}", refusal(lambda: load(postgres_url_file=tmp_path / SECRET)))


def test_a_value_and_its_file_together_are_refused():
    assert "both set" in refusal(lambda: load(app_name="a", app_name_file=__file__))


def test_a_librdkafka_setting_that_ends_in_file_stays_a_path():
    [(key, value)] = load(kafka_sasl_oauthbearer_assertion_file="/token").kafka.items()
    assert (key, value.get_secret_value()) == ("sasl.oauthbearer.assertion.file", "/token")


def test_printing_the_settings_shows_no_secret():
    urls = {"registry_url": f"http://u:{SECRET}@r", "postgres_url": f"postgresql://u:{SECRET}@db"}
    assert SECRET not in repr(load(**urls, kafka_sasl_password=SECRET, registry_bearer_auth_token=SECRET))


def test_the_registry_client_gets_numbers_as_numbers():
    values = {"url": "http://127.0.0.1:1", "timeout": "2.5", "max_retries": 1, "basic_auth_user_info": "1:2"}
    values |= {"basic_auth_credentials_source": "USER_INFO"}
    config = load(**{f"registry_{key}": value for key, value in values.items()}).registry_config
    assert config == {"url": "http://127.0.0.1:1", "timeout": 2.5, "max.retries": 1, "basic.auth.user.info": "1:2"}
    Registry(config)
    assert "SAGA_REGISTRY_TIMEOUT is wrong" in refusal(lambda: load(registry_timeout="5s").registry_config)


@pytest.mark.parametrize(
    "key",
    [
        *cluster._FIXED,
        *cluster._FIXED_PRODUCER,
        *cluster._FIXED_CONSUMER,
        *("acks", "request.required.acks", "topic.acks", "topic.request.required.acks", "topic.partitioner"),
        *("topic.auto.offset.reset", "auto.commit.enable", "metadata.broker.list", "topic.blacklist", "group.id"),
    ],
)
def test_a_setting_that_would_break_a_guarantee_is_refused_under_every_name(key):
    said = refusal(lambda: Cluster(kafka(**{key: "0"})))
    assert said.startswith(f"{variable_of('kafka', key)} would break a guarantee")


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({**LOGIN, "security_protocol": ""}, "would be ignored.* SAGA_KAFKA_SECURITY_PROTOCOL"),
        ({"ssl_ca_location": __file__}, "SAGA_KAFKA_SSL_CA_LOCATION would be ignored"),
        ({**LOGIN, "sasl_mechanism": ""}, "SAGA_KAFKA_SASL_MECHANISM to one of"),
        ({**LOGIN, "sasl_password": ""}, "needs SAGA_KAFKA_SASL_PASSWORD"),
        ({**LOGIN, "sasl_mechanism": "oauthbearer"}, "no source of tokens"),
        ({**LOGIN, "bootstrap": "SSL://127.0.0.1:1"}, "different protocols"),
        ({**LOGIN, "sasl_jaas_config": SECRET}, "SAGA_KAFKA_SASL_JAAS_CONFIG is wrong: it is for Java"),
        ({**LOGIN, "ssl_ca_location": f"/{SECRET}"}, "SAGA_KAFKA_SSL_CA_LOCATION names no file"),
        ({**LOGIN, "ssl_key_pem": SECRET}, "SAGA_KAFKA_SSL_KEY_PEM is wrong"),
        ({"security_protocol": SECRET}, "SAGA_KAFKA_SECURITY_PROTOCOL is wrong"),
        ({"compression_type": SECRET}, "SAGA_KAFKA_COMPRESSION_TYPE is wrong"),
        ({"linger_ms": SECRET}, "SAGA_KAFKA_LINGER_MS is wrong"),
        ({"sasl_pasword": SECRET, **LOGIN}, "SAGA_KAFKA_SASL_PASWORD is wrong: No such"),
    ],
)
def test_kafka_settings_that_cannot_work_are_refused_before_any_connection(values, said):
    assert re.search(said, refusal(lambda: Cluster(kafka(**values)).producer()))


def test_the_protocol_may_stand_in_front_of_the_brokers():
    options = Options(kafka(**{**LOGIN, "security_protocol": "", "bootstrap": "SASL_SSL://a:1,sasl_ssl://b:2"}))
    assert (options.bootstrap, options.protocol, options.values["sasl.mechanism"]) == ("a:1,b:2", "SASL_SSL", "PLAIN")


def test_the_reference_has_every_setting_and_no_other():
    rows = re.findall(r"(?m)^\| `SAGA_([A-Z_]+)` \|", PAGE.read_text().partition("\n## ")[0])
    assert sorted(rows) == sorted(name.upper() for name in Settings.model_fields.keys() - {"kafka", "registry"})


def test_the_reference_has_every_refused_setting():
    assert {key for key in GUARDED if f"`{key}`" not in PAGE.read_text()} == set()
