"""The console as an operator uses it, in Chromium."""

import re
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.console.front import TOKENS
from tests.operator.ledger import Booked, Closed, Opened

MARKUP = """"'></title></pre><img src=x onerror=alert(1)>{{7*7}}&amp;"""


def enter(page, path="/", user="ada", **query):
    page.goto(f"{path}?{urlencode(query)}#token={TOKENS[user]}")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_token_signs_in_and_leads_to_the_page_that_was_asked_for(page):
    page.goto("/status")
    page.get_by_label("Token").fill("wrong")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("not one of this console's")
    page.get_by_label("Token").fill(TOKENS["ada"])
    press(page, "Sign in")
    expect(page.locator("#homes tbody tr")).to_have_count(2)
    assert page.evaluate("document.cookie") == ""
    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()
    page.goto("/instances")
    expect(page.get_by_label("Token")).to_be_visible()


def test_a_links_token_is_in_no_address_that_is_sent_or_kept(page):
    asked = []
    page.on("request", lambda request: asked.append(request.url.partition("#")[0] + request.headers.get("referer", "")))
    enter(page)
    assert asked and not any(TOKENS["ada"] in each for each in [*asked, page.url])


def test_an_operator_finds_why_an_instance_is_stuck_and_mends_it(office, page, tenant, suspend):
    suspend(f"{tenant}-42", note="the cause")
    enter(page)
    page.get_by_label("Find an id").fill(f"{tenant}-42")
    page.keyboard.press("Enter")
    page.locator("#found").get_by_role("link").click()
    expect(page.locator("#failure")).to_contain_text(re.compile("ValueError: Negative: the cause.*ledger.py", re.S))
    expect(page.locator("#waits")).to_contain_text("an operator")
    expect(page.locator(".timeline .pill")).to_have_text(["started", "applied", "failed", "queued"])
    expect(page.locator(".timeline > .applied .changes > *")).to_have_text(["amounts.0", "1"])
    page.get_by_text("Ask the worker").click()
    expect(page.locator("#queue .row")).to_contain_text(["booked"])

    press(page, "Retry")
    expect(page.get_by_role("status")).to_have_text("Retried. The instance is suspended again.")
    press(page, "Skip…")
    press(page, "Skip")
    expect(page.get_by_role("status")).to_have_text("Skipped. The instance is running.")
    expect(page.locator(".timeline > .command").last).to_contain_text("by ada (console)")
    press(page, "Move…")
    page.get_by_label("New time").fill("2099-01-31T09:00")
    press(page, "Move")
    expect(page.locator("#timeouts time")).to_have_attribute("datetime", "2099-01-31T09:00:00+00:00")
    press(page, "Fire…")
    press(page, "Fire")
    expect(page.get_by_role("status")).to_have_text("Fired. The instance is completed.")
    page.reload()
    expect(page.locator(".timeline")).to_contain_text("Emitted statement")
    assert office.statements(tenant, 1) == [{"account": f"{tenant}-42", "amounts": [1, 3], "why": "idle"}]


def test_all_of_a_cause_are_skipped_after_a_preview_and_their_letters_replayed(office, page, tenant, suspend):
    suspend("a", "b")
    enter(page, tenant=tenant)
    expect(page.locator("#suspended b")).to_have_text("2")
    page.locator("#failures").get_by_role("link", name="Skip…").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Skip 2 instances?")
    assert office.statuses(tenant) == {"a": "suspended", "b": "suspended"}
    press(page, "Skip 2 instances")
    expect(page.get_by_role("heading", level=1)).to_have_text("Skipped 2 of 2")
    office.mirrored(tenant, a="running", b="running")

    page.goto(f"/dead-letters?tenant={tenant}")
    page.get_by_label("Tick all").check()
    press(page, "Replay the ticked")
    expect(page.get_by_role("heading", level=1)).to_have_text("Replayed 2 of 2")
    office.mirrored(tenant, a="suspended", b="suspended")
    page.locator("td a").first.click()
    expect(page.locator("#value")).to_contain_text('"amount": -1')
    press(page, "Replay")
    expect(page.locator("tbody")).to_contain_text("It was replayed before")


def test_a_page_that_has_to_wait_shows_progress_and_then_its_answer(office, front, page, tenant, suspend):
    suspend("a")
    enter(page, "/preview", action="terminate", tenant=tenant)
    expect(page.get_by_role("heading", level=1)).to_have_text("Terminate 1 instance?")
    assert "/preview?" in page.url
    office.worker.signal(signal.SIGSTOP)
    try:
        press(page, "Terminate 1 instance")
        expect(page.locator("main")).to_contain_text("0 of 1")
        page.reload()
        expect(page.get_by_role("heading", level=1)).to_have_text("Terminating…")
        assert front.ask(page.url.removeprefix(front.url), "operator").status == 409
    finally:
        office.worker.signal(signal.SIGCONT)
    expect(page.get_by_role("heading", level=1)).to_have_text("Terminated 1 of 1")


def test_the_diagram_counts_as_events_arrive(office, page, tenant, suspend):
    suspend("a")
    page.clock.install()
    enter(page, "/sagas", tenant=tenant)
    expect(page.locator(".box.step .name")).to_have_text(["open", "book", "close"])
    expect(page.locator(".box.event", has_text="booked")).to_contain_text("1 suspended")
    opened = page.locator(".box.event", has_text="opened").locator(".count")
    expect(opened).to_have_text("1")
    office.send(Opened("b"), Opened("c"), Closed("c"), tenant=tenant)
    office.mirrored(tenant, a="suspended", b="running", c="completed")
    page.clock.fast_forward(6000)
    expect(opened).to_have_text("3")
    page.goto(f"/?tenant={tenant}")
    expect(page.locator("#outcomes .share")).to_have_text([re.compile(r"closed\s*1")])


def test_ids_state_and_errors_stay_text_and_still_name_their_instance(office, page, suspend):
    tenant, account = MARKUP, f"../a/b?c=d#e %41+\n\u202e{MARKUP}"
    suspend(account, note=MARKUP, tenant=tenant)
    office.send_raw(**office.record(Opened("x"), tenant) | {"value": MARKUP.encode()})

    def is_text():
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0 and "\u202e" not in page.locator("main").text_content()

    enter(page, tenant=tenant)
    is_text()
    expect(page.get_by_label("Tenant")).to_have_value(tenant)
    page.locator("#failures td.n a").click()
    page.get_by_text("Terminate all that match").click()
    is_text()
    page.locator("a.id").click()
    expect(page.locator("h1 bdi")).to_have_text(account.replace("\u202e", "\\u202e"))
    is_text()
    press(page, "Terminate…")
    press(page, "Terminate")
    expect(page.get_by_role("status")).to_have_text("Terminated. The instance is completed.")
    instance = page.url

    office.until(lambda: office.reasons()["unreadable"], "the dead letter")
    page.goto("/dead-letters?" + urlencode({"tenant": tenant, "reason": "unreadable"}))
    is_text()
    page.locator("#letters td a").click()
    expect(page.locator("#value pre")).to_have_text(MARKUP)

    page.goto(instance)
    page.get_by_text("Erase…").click()
    is_text()
    page.get_by_label("to go on").fill("erase")
    press(page, "Erase")
    expect(page.get_by_role("heading", level=1)).to_have_text("Erased 1 instance")
    office.until(lambda: not office.statuses(tenant), "the erasure")


def test_a_reader_is_offered_no_action(office, page, tenant):
    office.send(Opened("a"), Booked("a", -1), tenant=tenant)
    office.mirrored(tenant, a="suspended")
    enter(page, "/instance", "reader", tenant=tenant, id="a")
    expect(page.locator("#failure")).to_be_visible()
    expect(page.locator("main :is(button, .button)")).to_have_count(0)


def test_a_form_on_another_port_of_this_machine_does_nothing(front, page, tenant, suspend):
    """To a browser that is the same site, so it does send the cookie."""
    suspend("a")
    form = f'<form method=post action="{front.url}/instance/mend?action=terminate&tenant={tenant}&id=a"><button>Go'

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{form}".encode())

    enter(page)
    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        server.shutdown()
    press(page, "Go")
    expect(page.get_by_role("alert")).to_contain_text("did not come from the console's own pages")
    assert front.ask("/api/instance", live=True, tenant=tenant, id="a").json["status"] == "suspended"
