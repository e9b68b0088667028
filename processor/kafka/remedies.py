"""What to do about each way in which Kafka refuses a client."""

import re

from confluent_kafka import KafkaError

from processor.kafka.options import Options

# A call says what it "failed to" do, and its verb tells the right that it needs.
_TOPIC_RIGHTS = {
    "describe the configs": "DescribeConfigs",
    "describe": "Describe",
    "look up": "Describe",
    "create": "Create",
    "write": "Write",
    "take": "Write",
    "read": "Read",
    "trim": "Delete",
}


def for_connection(error: KafkaError | None, options: Options) -> tuple[str, str, bool]:
    """The cause, the remedy, and whether trying again is pointless. `error` is the last that a connection gave."""
    if error is None:
        return "it gave no answer", "Check that it is up, SAGA_KAFKA_BOOTSTRAP and SAGA_KAFKA_SECURITY_PROTOCOL", False
    cause = options.scrubbed(re.sub(r"^\S+: | \(after \d+ms in state .*", "", error.str()))
    if "certificate verify failed" in cause:
        remedy = (
            "Set SAGA_KAFKA_SSL_CA_LOCATION to its authority's PEM file, and use the host name that it was made for"
        )
        return "its certificate is not trusted", remedy, True
    if re.search("alert.*(certificate|unknown ca)", cause):
        remedy = "Set SAGA_KAFKA_SSL_CERTIFICATE_LOCATION and SAGA_KAFKA_SSL_KEY_LOCATION to one that it trusts"
        return "it refused this client's certificate, or got none", remedy, True
    if "mechanism handshake failed" in cause:
        return cause, "Check SAGA_KAFKA_SASL_MECHANISM and SAGA_KAFKA_SECURITY_PROTOCOL", True
    if error.code() in (KafkaError._AUTHENTICATION, KafkaError.SASL_AUTHENTICATION_FAILED):
        return f"the login failed ({cause})", _for_login(options), True
    if error.code() == KafkaError._SSL or "SSL handshake" in cause:
        return cause, "Check that it is up, and SAGA_KAFKA_SECURITY_PROTOCOL", False
    return cause, "Check that it is up, and SAGA_KAFKA_BOOTSTRAP", False


def for_authorization(error: KafkaError, what: str, app: str | None) -> str:
    if error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
        right = f"Read on the group {app}"
    elif error.code() == KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
        right = f"Write on the transactional ids {app}:*"
    elif error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
        operation = next((right for verb, right in _TOPIC_RIGHTS.items() if what.startswith(verb)), None)
        topic = re.search(r"the topic (\S+)|([\w.-]+) \[\d+\]", f"{what} {error.str()}")
        named = f"the topic {topic[1] or topic[2]}" if topic else "a topic"
        right = f"{operation or ('Write' if topic else 'Read or Write')} on {named}"
        right += ", which comes with Read or Write" * (operation == "Describe")
    else:
        right = "a right on the cluster"
    return f"This client lacks {right}. `saga provision APP --print` lists the rights to grant"


def _for_login(options: Options) -> str:
    if (password := options.values.get("sasl.password")) is None:
        return "Check SAGA_KAFKA_TOKEN_PROVIDER or SAGA_KAFKA_SASL_OAUTHBEARER_*"
    padded: bool = password != password.strip(" \t\"'")
    return (
        "Check SAGA_KAFKA_SASL_USERNAME and SAGA_KAFKA_SASL_PASSWORD"
        + ", which has quotes or blanks around it" * padded
    )
