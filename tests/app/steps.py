"""What an operator does on the page, for the browser tests."""

import re

from playwright.sync_api import expect

from index.media.pictures import encode_jpeg
from tests import toy


def picture(pixels, name="picture.jpg"):
    return {"name": name, "mimeType": "image/jpeg", "buffer": encode_jpeg(pixels)}


def upload(tab, files, button="Choose a picture"):
    with tab.expect_file_chooser() as chooser:
        tab.get_by_role("button", name=button).click()
    chooser.value.set_files(files)


def search_for(tab, person):
    upload(tab, picture(toy.crop(person)))
    expect(hits(tab).first).to_be_visible()


def hits(tab, standing=None):
    return tab.locator(f"#hits .card[data-standing={standing}]" if standing else "#hits .card")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def type_in(tab, label, text):
    field = tab.get_by_role("textbox", name=label, exact=True)
    field.fill(text)
    field.press("Enter")


def expect_times(cards, times):
    """Each time is the start of a clock reading. The order does not matter."""
    expect(cards).to_have_count(len(times))
    for time in times:
        expect(cards.locator("time").filter(has_text=re.compile(f"^{time}"))).to_have_count(times.count(time))


def expect_loaded(image):
    expect(image).to_have_js_property("complete", True)
    expect(image).not_to_have_js_property("naturalWidth", 0)
