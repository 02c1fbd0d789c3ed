from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from index.origin import UNNAMED_CAMERA, Clock, camera_of, clock_of

READING = datetime(2024, 10, 1, 10, 0, 1, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("path", "camera"),
    [
        ("門 1/2024/Lobby_ch3.mp4", "門 1"),
        ("Lobby_ch3_main_20241001100001_20241001110001.mp4", "Lobby_ch3"),
        ("Lobby_ch3_sub_20241001110001.dav", "Lobby_ch3"),
        ("Front Door-2024-10-01 10.00.01.jpg", "Front Door"),
        ("192.168.1.64_01_20241001100001123.mp4", "192.168.1.64_01"),
        ("01_20241001100001.mp4", "01"),
        ("20241001_100001_ch03.mp4", "ch03"),
        ("yard-1727776801.123456-x7k2.mp4", "yard"),
        ("cam2_0007.jpg", "cam2"),
        ("north_cam2_0007.jpg", "north_cam2"),
        ("2024-10-01/door/10.00.01.mp4", "door"),
        ("2024/10/01/door/a.mp4", "door"),
        ("2024-10/20241001/ch03_100001.mp4", "ch03"),
        ("2024-10-01/Lobby_10.00.01.mp4", "Lobby"),
        ("2024-10-01/10.00.01.mp4", UNNAMED_CAMERA),
        ("2024/a.mp4", "2024"),
        ("lobby.mp4", "lobby"),
        ("lobby_002.mp4", "lobby"),
        ("gate-2.mp4", "gate-2"),
        ("0001_c1s1_001051_00.jpg", "c1"),
        ("-1_c3s2_001051_00.jpg", "c3"),
        ("0005_c2_f0046985.jpg", "c2"),
    ],
)
def test_camera(path, camera):
    assert camera_of(path) == camera


@pytest.mark.parametrize(
    "path",
    [
        "IMG_0001.jpg",
        "IMG_0002.MOV",
        "GOPR0001.MP4",
        "00001.MTS",
        "holiday.png",
        "9f86d081884c7d65.jpg",
        "9f86d081884c7d65.mp4",
        "123e4567-e89b-12d3-a456-426614174000.mp4",
        "VID_20241001_100001.mp4",
        "IMG-20241001-WA0001.jpg",
        "Screenshot 2024-10-01 at 10.00.01.png",
        "20241001_100001.mp4",
    ],
)
def test_loose_files_share_one_camera(path):
    assert camera_of(path) == UNNAMED_CAMERA


@pytest.mark.parametrize(
    ("path", "later_s", "local"),
    [
        ("Lobby_ch3_main_20241001100001_20241001110001.mp4", 0, True),
        ("cam/2024-10-01/10.00.01.mp4", 0, True),
        ("cam/2024/10/01/100001.mp4", 0, True),
        ("cam/2024-10-01/001/dav/10/10.00.01-10.15.00[R][0@0][0].dav", 0, True),
        ("export 2023-01-05/20241001/cam_10-00-01.jpg", 0, True),
        ("cam/2024-10-01_10h00m01s.mkv", 0, True),
        ("cam/2024-10-01_10-00.mp4", -1, True),
        ("cam/20241001-1000-1100.mp4", -1, True),
        ("cam/20241001_100001-110001.mp4", 0, True),
        ("cam/20241001100001250.jpg", 0.25, True),
        ("Screenshot 2024-10-01 at 1.00.01\u202fPM.png", 3 * 3600, True),
        ("cam/20241001T100001Z.mp4", 0, False),
        ("cam/2024-10-01T12:00:01+02:00.mp4", 0, False),
        ("PXL_20241001_100001000.jpg", 0, False),
        ("yard-1727776801.500000-x7k2.mp4", 0.5, False),
    ],
)
def test_a_time_in_the_name_comes_first(path, later_s, local):
    assert clock_of(path, datetime(2020, 1, 1), 5e8, 60) == Clock(READING + later_s, local, "name")


@pytest.mark.parametrize(
    "path",
    [
        "cam/clip.mp4",
        "cam/20241341100001.mp4",
        "cam/2024-10-01.mp4",
        "cam/2024-10-01/000123.jpg",
        "cam/2024-10-01/IMG_1234.jpg",
        "cam/20241001_0012.jpg",
        "cam/20000101000012.mp4",
        "0001_c1s1_001051_00.jpg",
        "9f1727776801c7d65.jpg",
    ],
)
def test_without_one_metadata_comes_next_and_then_the_modification_time(path):
    aware = datetime(2024, 10, 1, 12, 0, 1, tzinfo=timezone(timedelta(hours=2)))
    assert clock_of(path, aware, 5e8, 60) == Clock(READING, False, "metadata")
    assert clock_of(path, datetime(2024, 10, 1, 10, 0, 1), 5e8, 60) == Clock(READING, True, "metadata")
    assert clock_of(path, None, 5e8, 60) == Clock(5e8 - 60, False, "modified")


@settings(derandomize=True, deadline=None)
@given(
    st.datetimes(datetime(2001, 1, 1), datetime(2099, 1, 1)),
    st.sampled_from(["yard_%Y%m%d%H%M%S.mp4", "yard-%Y-%m-%d_%H-%M-%S.jpg", "yard/%Y-%m-%d/%H.%M.%S.mp4"]),
)
def test_any_moment_is_read_back(moment, pattern):
    path = moment.strftime(pattern)
    assert camera_of(path) == "yard"
    assert clock_of(path, None, 0, 0).seconds == moment.replace(microsecond=0, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("path", "camera", "start"),
    [
        ("Lobby_25.10.2024_09.15.00_10.15.00.mp4", "Lobby", "2024-10-25 09:15:00"),
        ("Lobby_10-25-2024_10-10-05.mp4", "Lobby", "2024-10-25 10:10:05"),
        ("Lobby_ch3_10_10_2024_10_10_05.mp4", "Lobby_ch3", "2024-10-10 10:10:05"),
        ("Lobby 5-25-2024 1.00.01 PM.mp4", "Lobby", "2024-05-25 13:00:01"),
        ("Lobby_25102024091500.mp4", "Lobby", "2024-10-25 09:15:00"),
        ("25.10.2024/door/09.15.00.mp4", "door", "2024-10-25 09:15:00"),
        ("NVR_01_02_2024-10-01_10-00-01.mp4", "NVR_01_02", "2024-10-01 10:00:01"),
        ("Lobby_01.10.2024_09.15.00_10.15.00.mp4", "Lobby", None),
        ("Lobby_01-10-2024_10-10-05.mp4", "Lobby", None),
        ("Lobby_01-10-2024_10-10-05_11-10-05.mp4", "Lobby", None),
        ("Lobby_01102024_101005.mp4", "Lobby", None),
        ("01.10.2024/door/09.15.00.mp4", "door", None),
        ("export 25.10.2024/a.mp4", "export 25.10.2024", None),
    ],
)
def test_a_date_that_ends_in_its_year_is_read_unless_it_is_ambiguous(path, camera, start):
    named = start and Clock(datetime.fromisoformat(f"{start}Z").timestamp(), True, "name")
    assert (camera_of(path), clock_of(path, None, 5e8, 0)) == (camera, named or Clock(5e8, False, "modified"))
