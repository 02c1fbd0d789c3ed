from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
import tzlocal
from hypothesis import given, settings
from hypothesis import strategies as st

from index.site import SETTINGS_NAME, Site, write_template
from mos_model.errors import MosError

SETTINGS = """zone = "Europe/Paris"

[cameras."門_ch3"]
name = "Entrée"
clock_offset_s = -90
ignore = [[0.5, 0, 1, 0.25]]
"""


def load(folder, text, encoding="utf-8"):
    (folder / SETTINGS_NAME).write_bytes(text.encode(encoding))
    return Site.load(folder)


def test_defaults(tmp_path, monkeypatch):
    monkeypatch.setattr(tzlocal, "get_localzone", lambda: ZoneInfo("Asia/Tokyo"))
    site = Site.load(tmp_path / "absent")
    camera = site.camera("yard")
    assert (camera.name, camera.clock_offset_s, camera.ignore.shape) == ("yard", 0, (0, 4))
    assert site.shown(0).isoformat() == "1970-01-01T09:00:00+09:00"


@pytest.mark.parametrize("text", [SETTINGS, "\ufeff" + SETTINGS.replace("\n", "\r\n")])
def test_settings_read_the_same_however_they_were_saved(tmp_path, text):
    site = load(tmp_path, text)
    camera = site.camera("門_ch3")
    assert (camera.name, camera.clock_offset_s, camera.ignore.tolist()) == ("Entrée", -90, [[0.5, 0, 1, 0.25]])
    assert site.zone == ZoneInfo("Europe/Paris")


def test_the_template_changes_nothing_until_its_examples_are_used(tmp_path):
    write_template(tmp_path)
    assert Site.load(tmp_path).cameras == {}
    lines = (tmp_path / SETTINGS_NAME).read_text().splitlines()
    site = load(tmp_path, "\n".join(line[2:] for line in lines if " = " in line or "[" in line))
    assert site.camera("Lobby_ch3").clock_offset_s == -90
    write_template(tmp_path)
    assert Site.load(tmp_path).zone == ZoneInfo("Europe/London")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\nzone = Paris", "line 2"),
        ('timezone = "UTC"', "unknown setting 'timezone'"),
        ('zone = "Mars/Olympus"', "'Mars/Olympus' is not known"),
        ('zone = "Europe"', "'Europe' is not known"),
        ('zone = ""', "'' is not known"),
        ("cameras = 3", "cameras must be a section"),
        ('[cameras]\nyard = "Yard"', "camera 'yard' must be a section"),
        ("[cameras.yard]\noffset = 3", "camera 'yard' has the unknown setting 'offset'"),
        ("[cameras.yard]\nname = 3", "name of camera 'yard'"),
        ('[cameras.yard]\nclock_offset_s = "3"', "clock_offset_s"),
        ("[cameras.yard]\nclock_offset_s = nan", "clock_offset_s"),
        ("[cameras.yard]\nignore = [0, 0, 1, 1]", "ignore"),
        ("[cameras.yard]\nignore = [[0, 0, 640, 480]]", "from 0 to 1"),
    ],
)
def test_a_mistake_is_named_in_one_line(tmp_path, text, cause):
    with pytest.raises(MosError, match=rf"^Correct .*site\.toml: .*{cause}.*$"):
        load(tmp_path, text)


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(MosError, match="Save it as UTF-8"):
        load(tmp_path, SETTINGS, "utf-16")


def test_only_local_readings_follow_the_zone():
    winter, summer = (datetime(2024, month, 1, tzinfo=UTC).timestamp() for month in (1, 7))
    site = Site(ZoneInfo("Europe/Paris"))
    instants = site.instants(np.array([winter, summer, summer]), np.array([1, 1, 0]))
    assert instants.tolist() == [winter - 3600, summer - 7200, summer]
    assert site.instants(np.array([]), np.array([])).tolist() == []


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(["Europe/London", "Australia/Lord_Howe", "Asia/Kathmandu"]),
    st.sampled_from([datetime(2024, 3, 31), datetime(2024, 10, 27), datetime(2024, 10, 6)]),
    st.lists(st.integers(0, 4 * 3600)),
)
def test_instants_agree_with_datetime_while_the_clocks_change(name, day, later):
    readings = day.replace(tzinfo=UTC).timestamp() + np.array(later)
    expected = [datetime.fromtimestamp(each, UTC).replace(tzinfo=ZoneInfo(name)).timestamp() for each in readings]
    assert Site(ZoneInfo(name)).instants(readings, np.ones(len(later), bool)).tolist() == expected
