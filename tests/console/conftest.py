import shutil
import uuid

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.front import SETTINGS, Front
from tests.operator.ledger import Booked, Opened
from tests.operator.office import Office

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="package")
def office(kafka, registry, postgres, tmp_path_factory):
    """One worker, mirror and console for all. Each test has a tenant of its own."""
    with Office(kafka, registry, tmp_path_factory.mktemp("office"), postgres.url(postgres.create_database())) as office:
        office.provision()
        parts = office.spawn(), office.spawn("mirror"), office.spawn("console", env=SETTINGS)
        office.worker, _, console = (part.ready() for part in parts)
        office.front = Front(console)
        yield office


@pytest.fixture
def front(office):
    return office.front


@pytest.fixture
def tenant():
    return f"t{uuid.uuid4().hex[:8]}"


@pytest.fixture
def suspend(office, tenant):
    """Opens accounts that have booked 1, failed on -1 and queued 3."""

    def suspend(*accounts, note="", tenant=tenant):
        for account in accounts:
            office.send(Opened(account, note), *(Booked(account, n) for n in (1, -1, 3)), tenant=tenant)
        for account in accounts:
            name = {"tenant": tenant, "id": account}
            office.until(lambda name=name: office.front.ask("/api/instance", **name).json.get("queued"), "a queue")

    return suspend


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert found, "These tests need Chromium on PATH. On Debian: apt-get install chromium"
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=QUIET)


@pytest.fixture
def page(browser, front):
    """Fails the test if a page breaks its policy, has a script error or asks anything of another machine."""
    with browser.new_context(base_url=front.url) as context:
        context.set_default_timeout(60_000)
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        yield page
    assert not faults
