"""The page, in Chromium."""

import json
import shutil
import socket

import pytest
from playwright.sync_api import expect, sync_playwright

from notwho.model.senders import alarms
from notwho.model.site import audit_path
from notwho.node.wire import format as wire
from tests.host.kit import Served, make_site
from tests.host.models import event_model, voting_model
from tests.support.ports import reserved_address
from tests.support.waiting import PATIENCE, wait_until

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = "<img src=x onerror=alert(1)>"
TOKEN = "sixteen-letters-or-more"


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        page = browser.new_page(viewport={"width": 360, "height": 740})
        page.set_default_timeout(1000 * PATIENCE)
        yield page
        browser.close()


@pytest.fixture
def address():
    with reserved_address(socket.SOCK_STREAM) as reserved:
        yield reserved


def test_a_day_on_a_phone(tmp_path, page, address):
    codes, events = voting_model(classes=("sit", MARKUP)), event_model()
    folders = tmp_path / "flat", tmp_path / "cellar"
    flat, cellar = make_site(folders[0], codes, MARKUP), make_site(folders[1], events, "cellar")
    audit = audit_path(folders[0], flat.models[0])
    audit.parent.mkdir()
    person = {"attack": 0.12, "floor": 0.1, "run_attack": 0.4, "run_floor": 0.1}
    audit.write_text(json.dumps({"public": 0.96, "run_seconds": 16, "private": {"person": person}}))
    errors, asked = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: asked.append(request.url))
    first, second = page.locator("#sites .site").first, page.locator("#sites .site").last
    settings = {"token": TOKEN, "http": address}

    with Served(*folders, **settings) as host:
        origin = "http://{}:{}/".format(*address)
        page.goto(origin)
        for token in "wrong", TOKEN:
            page.get_by_label("access token").fill(token)
            page.get_by_role("button", name="Open").click()
            expect(page.locator("main")).to_contain_text("cellar" if token == TOKEN else "refused")
        expect(first.locator(".state strong")).to_have_text("unknown")
        expect(first.locator(".nodes")).to_contain_text("offline")
        expect(first.locator(".figure", has_text="16 s")).to_contain_text("40% right, floor 10%")
        expect(second).to_contain_text("This model has not been audited.")

        wrist, hall = host.sender(flat.nodes[0], codes), host.sender(cellar.nodes[0], events)
        wrist.send(wrist.code(1, 1), wrist.health())
        hall.send(hall.stamped(wire.ALARM, 1, b"\x84\x64\0" + alarms.acknowledgement(5)))
        expect(first.locator(".state strong")).to_have_text(MARKUP)
        expect(first.locator(".nodes")).to_contain_text("up 90 min")
        expect(first.locator(".track span")).to_have_count(1)
        expect(page.locator("main img")).to_have_count(0)
        expect(second).to_contain_text("heat: 30")
        expect(page).to_have_title("(1) notwho")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.get_by_role("button", name="True").dispatch_event("click", {"detail": 2})
        page.get_by_role("button", name="False").click()
        expect(second).to_contain_text("false alarm")
        assert wait_until(lambda: hall.poll().bodies(wire.FEEDBACK))[0] == alarms.feedback(5, False)
        hall.send(*(hall.alarm(number, number) for number in range(10, 40)))
        expect(second).to_contain_text("30 open alarms from hall")
        page.get_by_role("button", name="All true").click()
        expect(page).to_have_title("notwho")
        wait_until(lambda: alarms.feedback(10, True) in hall.poll().bodies(wire.FEEDBACK))

    expect(page.get_by_role("status")).to_have_text("Reconnecting")
    expect(first.locator(".state strong")).to_have_text("unknown")

    with Served(*folders, **settings) as host:
        wrist = host.sender(flat.nodes[0], codes)
        wrist.send(wrist.code(2, 0))
        expect(first.locator(".state strong")).to_have_text("sit")
        expect(page.get_by_role("status")).to_have_text("Live")
        expect(second).to_contain_text("true alarm")
    assert not errors and all(url.startswith(origin) for url in asked)
