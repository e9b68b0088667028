"""Settings, from SAGA_* variables."""

import difflib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, ValidationError

from processor.core.checks import KAFKA_NAME
from processor.core.errors import SagaError

PREFIX = "SAGA_"
# Kubernetes injects these for a Service whose name starts with `saga`.
_INJECTED = re.compile(r"SAGA(_\w+)?_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_(TCP|UDP|SCTP)(_\w+)?)?)")
_OTHERS = {"SAGA_DEVSTACK_CACHE"}
_EXAMPLES = {
    "kafka_bootstrap": "broker-1:9092,broker-2:9092",
    "registry_url": "http://registry:8081",
    "postgres_url": "postgresql://user@host/database",
}


def _address(text: Any) -> Any:
    host, colon, port = str(text).rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 65536):
        raise ValueError("write host:port, such as 0.0.0.0:8080")
    return host.strip("[]") or "127.0.0.1", int(port)


def _pairs(text: Any) -> Any:
    pairs = [[side.strip() for side in pair.split("=")] for pair in str(text).split(",") if pair.strip()]
    if not all(len(pair) == 2 and all(map(KAFKA_NAME.fullmatch, pair)) for pair in pairs):
        raise ValueError("write declared=actual pairs, such as orders=prod.orders,payments=prod.payments")
    return dict(pairs)


Name = Annotated[str, Field(pattern=f"^{KAFKA_NAME.pattern}$")]
Address = Annotated[tuple[str, int], BeforeValidator(_address)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    kafka_bootstrap: str | None = None
    registry_url: SecretStr | None = None
    postgres_url: SecretStr | None = None
    app_name: Name | None = None
    topics: Annotated[dict[str, str], BeforeValidator(_pairs)] = {}
    state_dir: Path = Path(".saga/state")
    state_memory_mb: int = Field(192, ge=32)
    worker_name: Name | None = None
    step_timeout_seconds: float = Field(5, gt=0, le=20)
    history_days: float = Field(30, gt=0, le=36_500)
    http_bind: Address = ("127.0.0.1", 0)
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"
    kafka: dict[str, SecretStr] = {}  # librdkafka's own settings.
    registry: dict[str, SecretStr] = {}  # The registry client's own settings.

    def need(self, field: str) -> str:
        """The value of a setting that the command cannot do without."""
        value = getattr(self, field)
        if value is None:
            raise SagaError(f"{PREFIX}{field.upper()} is not set. Set it to something like {_EXAMPLES[field]}.")
        return value.get_secret_value() if isinstance(value, SecretStr) else str(value)

    @property
    def registry_config(self) -> dict[str, Any]:
        return {"url": self.need("registry_url"), **{key: v.get_secret_value() for key, v in self.registry.items()}}


def load_settings(environment: Mapping[str, str] | None = None) -> Settings:
    values: dict[str, Any] = {"kafka": {}, "registry": {}}
    fields = Settings.model_fields.keys() - values.keys()
    problems = []
    for variable, text in (os.environ if environment is None else environment).items():
        if not variable.startswith(PREFIX) or variable in _OTHERS or _INJECTED.fullmatch(variable) or not text.strip():
            continue
        field = variable.removeprefix(PREFIX).lower()
        client, _, key = field.partition("_")
        if field in fields:
            values[field] = text.strip()
        elif client in ("kafka", "registry") and not difflib.get_close_matches(field, fields, cutoff=0.85):
            values[client][key.replace("_", ".")] = text
        else:
            guesses = difflib.get_close_matches(field, fields, 1)
            remedy = f"Did you mean {PREFIX}{guesses[0].upper()}?" if guesses else "Unset it."
            problems.append(f"{variable} is not a setting. {remedy}")
    try:
        settings = Settings(**values)
    except ValidationError as error:
        for each in error.errors():
            problems.append(
                f"{PREFIX}{str(each['loc'][0]).upper()} is wrong: {each['msg'].removeprefix('Value error, ')}."
            )
    if problems:
        raise SagaError("\n".join(problems))
    return settings
