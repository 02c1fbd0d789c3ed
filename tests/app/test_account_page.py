"""The page with accounts and an age limit, driven in Chromium."""

import csv
import io
import zipfile

from playwright.sync_api import expect

from index import Filters, forget
from tests import toy
from tests.app.client import PASSWORD
from tests.app.steps import hits, press, search_for, type_in

NAME = """=1+1 <img id=planted src=x> "é' &amp;"""


def log_in(tab, name, password=PASSWORD):
    tab.get_by_label("Name", exact=True).fill(name)
    tab.get_by_label("Password").fill(password)
    press(tab, "Log in")


def test_a_searcher_finds_and_a_colleague_hands_over(tabs, serve, staffed):
    staffed.accounts.add(NAME, "handover", PASSWORD)
    tab = tabs.new_page()
    tab.goto(serve(staffed))
    log_in(tab, "search", "not the password")
    expect(tab.get_by_role("alert")).to_have_text("The name or the password is wrong.")
    log_in(tab, "search")
    search_for(tab, toy.DAN)
    type_in(tab, "Case name", NAME)
    press(hits(tab, "strong"), "Confirm")
    expect(hits(tab, "confirmed")).to_have_count(1)
    expect(tab.locator("#hand-over")).to_be_hidden()

    staffed.accounts.revoke(staffed.accounts.named("search"))
    log_in(tab, NAME)  # the form comes by itself, and leads back to the case
    expect(tab.locator("#account span")).to_have_text(NAME)
    expect(tab.locator("#withheld")).to_contain_text("1 picture from others")
    expect(tab.locator("#pictures img, #planted")).to_have_count(0)
    press(tab, "Hand over")
    expect(tab.locator("#masked")).to_be_disabled()
    tab.locator("#handover-reason").fill("Police request 12")
    with tab.expect_download() as download:
        press(tab, "Download")
    with zipfile.ZipFile(download.value.path()) as handed:
        report, table = (handed.read(name).decode("utf-8-sig") for name in ("report.html", "hits.csv"))
    assert len(list(csv.DictReader(io.StringIO(table)))) == 1
    entry = list(staffed.audit.entries())[-1]
    assert (entry["action"], entry["who"], entry["reason"]) == ("hand-over", NAME, "Police request 12")

    press(tab, "Log out")
    expect(tab.get_by_role("heading", name="Log in to MoS Search")).to_be_visible()
    tab.set_content(report)
    expect(tab.locator("h1")).to_have_text(NAME)
    expect(tab.locator("p").first).to_contain_text(f"by {NAME}")
    expect(tab.locator("#planted")).to_have_count(0)


def test_a_hold_keeps_a_hit_and_the_coverage_says_what_has_gone(tab, own_site):
    settings = own_site.index / "site.toml"
    settings.write_text("keep_days = 99999")
    forget(own_site.index, filters=Filters(("lifts",)), delete=True)
    tab.reload()
    search_for(tab, toy.DAN)
    expect(tab.locator("#case-coverage")).to_contain_text("All or part of 1 file was forgotten")
    press(hits(tab, "strong"), "Confirm")
    expect(hits(tab, "confirmed")).to_have_count(1)
    with tab.expect_response(lambda answer: "/hold" in answer.url):
        tab.get_by_label("Keep past the age limit").check()

    settings.write_text("keep_days = 30")
    tab.reload()
    expect(tab.locator("#case-coverage")).to_contain_text("All or part of 4 files is past the age limit")
    expect(hits(tab)).to_have_count(1)
    expect(tab.get_by_label("Keep past the age limit")).to_be_checked()
    expect(tab.locator("#account")).to_be_hidden()
