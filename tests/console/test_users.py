import time

import pytest

from processor.console.guard import host_names
from processor.console.users import SESSION_SECONDS, Users
from processor.core.errors import SagaError
from processor.settings import load_settings
from tests.console.front import TOKENS, USERS

SECRET = TOKENS["ada"]


def users(**variables):
    return Users(load_settings({f"SAGA_CONSOLE_{name.upper()}": text for name, text in variables.items()}))


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({}, "needs a credential"),
        ({"token": "  "}, "needs a credential"),
        ({"users": "# nobody"}, "needs a credential"),
        ({"token": SECRET[:19]}, "too easy to guess"),
        ({"token": "a" * 40}, "too easy to guess"),
        ({"token": f'"{SECRET}"'}, "a quote"),
        ({"token": SECRET, "users": USERS}, "the same token"),
        ({"users": f"[ada]\ntoken = {SECRET}\nmay = 1"}, "not TOML.*line 2"),
        ({"users": f'"{SECRET}" = 1'}, "User 1 .* is wrong"),
        ({"users": f'[ada]\ntoken = "{SECRET}"'}, "User 1 .* is wrong"),
        ({"users": USERS.replace('"read"', '"write"')}, "User 2 .* is wrong"),
        ({"users": USERS.replace("tenant =", "tenants =")}, "User 3 .* is wrong"),
        ({"users": USERS.replace('tenant = "acme"', 'tenant = ""')}, "User 3 .* is wrong"),
        ({"users": USERS.replace(SECRET, SECRET[:19])}, "User 1 .* too easy"),
    ],
)
def test_missing_weak_or_unclear_credentials_are_refused_without_being_quoted(variables, message):
    with pytest.raises(SagaError, match=message) as raised:
        users(**variables)
    assert SECRET[:12] not in str(raised.value)


def test_a_file_of_users_may_be_saved_on_windows(tmp_path):
    (tmp_path / "users.toml").write_text(USERS, encoding="utf-8-sig", newline="\r\n")
    assert users(users_file=str(tmp_path / "users.toml")).by_token(f" {TOKENS['acme']}\n").tenant == "acme"


def test_a_session_outlives_a_restart_but_neither_its_token_nor_its_hours(monkeypatch):
    before = users(users=USERS)
    session = before.session(before.by_token(SECRET))
    assert SECRET not in session
    assert users(users=USERS).by_session(session).name == "ada"
    assert users(users=USERS.replace(SECRET, SECRET[::-1])).by_session(session) is None
    later = time.time() + SESSION_SECONDS + 2
    monkeypatch.setattr(time, "time", lambda: later)
    assert before.by_session(session) is None


def test_host_names_are_read_as_people_paste_them_but_never_as_patterns():
    assert host_names("https://A.example.com:8443/ ; b.example.com.") == {"localhost", "a.example.com", "b.example.com"}
    with pytest.raises(SagaError, match="whole host names"):
        host_names("*")
