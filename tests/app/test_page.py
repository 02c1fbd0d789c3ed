"""The page, driven in Chromium."""

import base64
import shutil
import zipfile

import pytest
from playwright.sync_api import expect

from app.watcher import Watcher
from index import limits
from tests import toy
from tests.app.steps import expect_loaded, expect_times, hits, picture, press, search_for, type_in, upload

ANN_AT = ["14:00:0", "14:05:00", "14:10:0"]
BOB_AT = ["14:00:0", "14:05:00"]


def test_from_a_photo_to_a_hand_over(tab, own_site):
    upload(tab, own_site.gallery / toy.GROUP)
    expect(tab.locator("#photo .person")).to_have_count(3)
    press(tab, "Person 2")
    expect_times(hits(tab, "strong"), ANN_AT)
    expect(tab.get_by_role("button", name="Hand over")).to_be_disabled()

    tab.get_by_text("All cameras").locator("visible=true").click()
    tab.get_by_role("checkbox", name="entrance").check()
    expect_times(hits(tab, "strong"), ANN_AT[:2])
    type_in(tab, "To", "14:01")
    expect_times(hits(tab, "strong"), ANN_AT[:1])
    expect(tab.locator("#case-coverage h3")).to_have_text(["entrance"])
    press(hits(tab, "strong"), "Confirm")
    expect(tab.locator("#route .place")).to_contain_text("entrance at 14:00:03")

    press(tab, "Clear")
    press(hits(tab, "strong").filter(has_text="lifts"), "Confirm")
    expect(tab.locator("#route .place")).to_contain_text("lifts at 14:10:05")
    expect(tab.locator(".lane .camera")).to_have_text(["entrance", "lifts"])
    expect(tab.locator(".stop.confirmed")).to_have_count(2)
    expect(tab.locator(".stop.strong")).to_have_count(1)

    tab.get_by_role("group", name="lifts").get_by_role("button").click()
    press(tab.get_by_role("dialog"), "Play clip")
    tab.wait_for_function("document.querySelector('video')?.currentTime > 0")
    tab.keyboard.press("Escape")

    press(tab, "Hand over")
    stills = tab.locator("#stills img")
    expect(stills).to_have_count(2)
    previewed = [base64.b64decode(still.get_attribute("src").partition(",")[2]) for still in stills.all()]
    with tab.expect_download() as download:
        press(tab, "Download")
    with zipfile.ZipFile(download.value.path()) as handed:
        names = sorted(handed.namelist())
        assert [handed.read(name) for name in names if name.startswith("stills/")] == previewed
    assert sum(name.endswith(".mp4") for name in names) == 2


def test_a_card_boxes_the_person_in_the_scene(tab):
    search_for(tab, toy.DAN)
    card = hits(tab, "strong")
    expect(card).to_contain_text("entrance")
    expect(card.locator(".score")).to_have_text("1.00")
    expect_loaded(card.locator(".frame img"))
    scene, box, space = (card.locator(part).bounding_box() for part in (".frame img", ".box", ".scene"))
    scale = toy.WIDTH / scene["width"]
    shown = [(box["x"] - scene["x"]) * scale, (box["y"] - scene["y"]) * scale, box["height"] * scale]
    assert shown == pytest.approx([250, 60, 80], abs=3)
    assert space["x"] <= box["x"] <= space["x"] + space["width"] - box["width"]


def test_cases_survive_a_reload_and_two_tabs_do_not_mix(tab, tabs, address):
    other = tabs.new_page()
    other.goto(address)
    search_for(tab, toy.ANN)
    search_for(other, toy.BOB)
    type_in(tab, "Case name", "Lost child")
    press(hits(tab).filter(has_text="lifts").first, "Confirm")
    expect_times(hits(tab, "confirmed"), ANN_AT[2:])
    hits(other, "strong").filter(has_text="14:05:00").get_by_role("button", name="Reject").dblclick(delay=200)
    expect_times(hits(other, "strong"), BOB_AT[:1])

    tab.reload()
    other.reload()
    expect(tab.get_by_label("Case name")).to_have_value("Lost child")
    expect_times(hits(tab, "confirmed"), ANN_AT[2:])
    expect(tab.locator("#rejected")).to_be_hidden()
    expect(other.locator("#rejected summary")).to_have_text("1 rejected hit")
    expect(hits(other, "confirmed")).to_have_count(0)

    other.locator("#undo").click()
    expect_times(hits(other, "strong"), BOB_AT)
    press(other, "Delete case")
    press(other.get_by_role("dialog"), "Delete")
    expect(other.locator("#cases a")).to_have_text(["Lost child"])
    other.go_back()
    expect(other.get_by_role("alert")).to_contain_text("That case does not exist")


def test_a_box_is_drawn_where_nobody_was_found(tab):
    lying_down = toy.scene((toy.BOB, (100, 60, 220, 120)))
    upload(tab, picture(lying_down))
    expect(tab.get_by_role("heading", name="Nobody was found in this picture")).to_be_visible()
    photo = tab.locator("#photo").bounding_box()
    scale = photo["width"] / toy.WIDTH
    tab.mouse.move(photo["x"] + 180 * scale, photo["y"] + 120 * scale)
    tab.mouse.down()
    tab.mouse.move(photo["x"] + 140 * scale, photo["y"] + 60 * scale, steps=3)
    tab.mouse.up()
    press(tab, "Search for this box")
    expect_times(hits(tab, "strong"), BOB_AT)


def test_the_person_can_be_chosen_again_and_pictures_added_and_removed(tab, own_site):
    upload(tab, own_site.gallery / toy.GROUP)
    press(tab, "Person 1")
    expect_times(hits(tab, "strong"), BOB_AT)
    press(tab, "Wrong person? Choose again")
    press(tab, "Person 2")
    expect_times(hits(tab, "strong"), ANN_AT)
    pictures = tab.locator("#pictures li")
    expect(pictures).to_have_count(1)

    upload(tab, [picture(toy.crop(toy.ANN, height)) for height in (100, 120)], "Add picture")
    expect(pictures).to_have_count(3)
    press(pictures.first, "Remove this picture")
    expect(pictures).to_have_count(2)
    assert len(own_site.open().cases.all()) == 1


def test_a_pasted_picture_starts_a_case_and_a_second_asks_whose_it_is(tab):
    def paste(person):
        tab.evaluate(
            """(bytes) => {
                const clipboardData = new DataTransfer();
                clipboardData.items.add(new File([new Uint8Array(bytes)], "image.jpg"));
                document.body.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
            }""",
            list(picture(toy.crop(person))["buffer"]),
        )

    paste(toy.ANN)
    expect_times(hits(tab, "strong"), ANN_AT)
    paste(toy.BOB)
    press(tab, "Start a new search")
    expect_times(hits(tab, "strong"), BOB_AT)
    expect(tab.locator("#pictures li")).to_have_count(1)


def test_a_search_starts_from_a_camera_and_a_minute(tab):
    tab.get_by_role("combobox", name="Camera").select_option("lifts")
    type_in(tab, "About when", "14:08")
    expect(tab.locator("#browse-notice")).to_contain_text("No footage was searched for these cameras and times")
    press(tab, "Later")
    passers = tab.locator("#passers .card")
    expect(passers).to_have_count(1)
    press(tab, "Later")
    expect(passers).to_have_count(2)
    press(passers.last, "Search for this person")
    expect_times(hits(tab, "confirmed"), ANN_AT[2:])
    expect_times(hits(tab, "strong"), ANN_AT[:2])


def test_a_case_is_worked_from_the_keyboard(tab, own_site):
    upload(tab, own_site.gallery / toy.GROUP)
    expect(tab.get_by_role("button", name="Person 1")).to_be_focused()
    for key in ("Tab", "Enter"):
        tab.keyboard.press(key)
    expect(hits(tab, "strong")).to_have_count(3)
    for key in ("ArrowRight", "c"):
        tab.keyboard.press(key)
    expect(hits(tab, "confirmed").locator(".open")).to_be_focused()
    tab.keyboard.press("x")
    expect(hits(tab)).to_have_count(7)
    expect(tab.locator("#hits .open:focus")).to_have_count(1)
    tab.keyboard.press("u")
    expect(hits(tab, "confirmed")).to_have_count(1)

    hits(tab, "strong").first.locator(".open").press("Enter")
    expect(tab.locator("#viewer .badge")).to_have_text("Strong")
    tab.keyboard.press("c")
    expect(tab.locator("#viewer .badge")).to_have_text("Confirmed")
    tab.keyboard.press("Escape")
    expect(hits(tab, "confirmed")).to_have_count(2)
    expect(tab.locator("#hits .open:focus")).to_have_count(1)


def test_a_stranger_and_bad_input_are_explained(tab, monkeypatch):
    upload(tab, {"name": "notes.jpg", "mimeType": "image/jpeg", "buffer": b"not a picture"})
    expect(tab.locator("#toast")).to_contain_text("notes.jpg: The picture cannot be read")
    search_for(tab, toy.EVE)
    expect(tab.locator("#case-notice")).to_contain_text("No convincing match")
    expect(tab.locator("#case-notice")).to_contain_text("Searched 12 s of recordings and 3 pictures")

    type_in(tab, "From", "01/10/2024")
    expect(tab.get_by_role("alert")).to_contain_text("is ambiguous")
    expect(hits(tab)).to_have_count(0)
    type_in(tab, "From", "15:00")
    expect(tab.locator("#case-notice")).to_contain_text("This does not show that the person was not there")
    expect(tab.locator("#case-coverage").get_by_text("No footage was searched")).to_have_count(2)

    monkeypatch.setattr(limits, "UPLOAD_MEGABYTES", 0)
    upload(tab, picture(toy.crop(toy.ANN)), "Add picture")
    expect(tab.locator("#toast")).to_contain_text("larger than the limit")


def test_a_hit_whose_file_is_gone_shows_its_stored_crop(tab, own_site):
    shutil.rmtree(own_site.gallery / "lifts")
    own_site.build()
    search_for(tab, toy.CAT)
    card = hits(tab, "strong")
    expect(card).to_contain_text("The scene is not available")
    expect_loaded(card.locator(".crop"))
    expect(tab.locator("#case-coverage")).to_contain_text("1 file missing from the gallery")
    press(card, "Play clip")
    expect(tab.locator("#screen")).to_contain_text("is no longer in the gallery")
    expect_loaded(tab.locator("#screen img"))


def test_an_unmoving_figure_fills_one_card_and_its_repeats_can_be_stepped_through(tabs, serve, new_site):
    for minute in range(3):
        path = new_site.gallery / f"shop/2024-10-01_14-0{minute}-00.mp4"
        toy.write_walks(path, [toy.Walk(toy.ANN, 0, 12, 100, 100)], seconds=12)
    new_site.build()
    tab = tabs.new_page()
    tab.goto(serve(new_site.open()))
    search_for(tab, toy.ANN)
    expect(hits(tab)).to_have_count(1)
    press(tab, "2 more, unmoving in the same place")
    press(tab, "Next")
    expect(tab.get_by_role("button", name="Next")).to_be_disabled()
    press(tab.get_by_role("dialog"), "Confirm")
    expect(hits(tab)).to_have_count(2)


def test_names_stay_text(tabs, serve, new_site):
    name = """<img id=planted src=x> "é中' ${1+1} {{a}} 50% #1 &amp;"""
    toy.write_picture(new_site.gallery / name / f"{name}.jpg", toy.scene((toy.ANN, toy.box_at(40))))
    (new_site.gallery / name / f"{name}.png").write_bytes(b"")
    new_site.build()
    tab = tabs.new_page()
    tab.goto(serve(new_site.open()))
    search_for(tab, toy.ANN)
    type_in(tab, "Case name", name)
    tab.locator("#camera-menu summary").click()
    tab.get_by_role("checkbox", name=name).check()
    press(hits(tab), "Confirm")
    expect(tab.locator("#route .place")).to_contain_text(name)
    tab.reload()
    for shown in ("#hits .camera", ".lane .camera", "#camera-menu summary", "#case-coverage h3"):
        expect(tab.locator(shown)).to_have_text(name)
    expect(tab.locator("#case-coverage .trouble strong")).to_have_text(f"{name}/{name}.png")
    hits(tab).locator(".open").click()
    expect(tab.locator("#facts")).to_contain_text(f"{name}/{name}.jpg")
    tab.keyboard.press("Escape")
    tab.get_by_role("link", name="New search").click()
    expect(tab.locator("#cases a")).to_have_text(name)
    expect(tab.locator("#planted")).to_have_count(0)


def test_footage_that_lands_in_a_watched_gallery_is_offered(tabs, serve, own_site):
    with Watcher(own_site.gallery, own_site.index, device="cpu") as watcher:
        tab = tabs.new_page()
        tab.goto(serve(own_site.open(), watcher))
        expect(tab.locator("#indexing")).to_contain_text("watching for new footage")
        search_for(tab, toy.EVE)
        expect(hits(tab, "strong")).to_have_count(0)
        toy.write_picture(own_site.gallery / "roof/2024-10-01_14-20-00.jpg", toy.scene((toy.EVE, toy.box_at(40))))
        press(tab, "Search it too")
        expect(hits(tab, "strong").locator(".camera")).to_have_text(["roof"])


def test_a_confirmed_hit_that_was_overwritten_is_pointed_out(tab, own_site):
    search_for(tab, toy.DAN)
    press(hits(tab, "strong"), "Confirm")
    expect(hits(tab, "confirmed")).to_have_count(1)
    expect(tab.locator("#lost")).to_be_hidden()
    toy.write_picture(own_site.gallery / toy.GROUP, toy.scene())
    own_site.build()
    tab.reload()
    expect(tab.locator("#lost")).to_contain_text("1 confirmed hit is no longer indexed")
