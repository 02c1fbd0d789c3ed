from contextlib import suppress
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from index.times import parse_time
from mos_model.errors import MosError

PARIS = ZoneInfo("Europe/Paris")


@pytest.mark.parametrize(
    "text",
    [
        "2024-10-01 14:10",
        " 2024/10/01  14:10:00 ",
        "2024-10-01T12:10Z",
        "2024-10-01 12:10 UTC",
        "2024-10-01T07:10:00.000-05:00",
        "1 Oct 2024 14:10",
        "1st October 2024, 2:10pm",
        "oct 1, 2024 at 2.10 P.M.",
        "14:10",
        "2:10 pm",
    ],
)
def test_ways_to_type_one_instant(text):
    expected = datetime(2024, 10, 1, 12, 10, tzinfo=UTC)
    assert parse_time(text, PARIS, day=date(2024, 10, 1)) == expected
    assert parse_time(text, PARIS, day=date(2024, 10, 1), end=True) == expected


@pytest.mark.parametrize("text", ["2024-10-27", "20241027", "27 Oct 2024", "27/10/2024", "27.10.2024", "10/27/2024"])
def test_a_date_alone_spans_its_day(text):
    assert parse_time(text, PARIS, day=date(2020, 1, 1)).isoformat() == "2024-10-27T00:00:00+02:00"
    assert parse_time(text, PARIS, end=True).isoformat() == "2024-10-27T23:59:59.999999+01:00"


def test_twelve_o_clock():
    assert [parse_time(text, PARIS, day=date(2024, 1, 1)).hour for text in ("12 am", "12 pm")] == [0, 12]


def test_a_period_takes_in_both_of_a_repeated_hour():
    assert parse_time("2024-10-27 02:30", PARIS).isoformat() == "2024-10-27T02:30:00+02:00"
    assert parse_time("2024-10-27 02:30", PARIS, end=True).isoformat() == "2024-10-27T02:30:00+01:00"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01/10/2024", "ambiguous. Write 2024-01-10 or 2024-10-01"),
        ("1.10.2024 14:10", "ambiguous"),
        ("14:10", "which day"),
        *[
            (text, "Write it like 2024-10-01 14:10")
            for text in (
                "",
                "soon",
                "1 Oct",
                "01/10/24",
                "2024-02-30",
                "2024-10-01 25:00",
                "2024-10-01 14 pm",
                "0001-01-01",
            )
        ],
    ],
)
def test_refusals(text, message):
    with pytest.raises(MosError, match=message):
        parse_time(text, PARIS)


@settings(derandomize=True, deadline=None)
@given(st.datetimes(datetime(1990, 1, 1), datetime(2090, 1, 1), timezones=st.sampled_from([PARIS, UTC])))
def test_a_printed_time_is_read_back(moment):
    assert parse_time(moment.isoformat(), ZoneInfo("Asia/Tokyo")).timestamp() == moment.timestamp()


@settings(derandomize=True, deadline=None)
@given(st.text("0129-/:. TZ+apm", max_size=20))
def test_any_text_is_read_or_refused(text):
    with suppress(MosError):
        assert parse_time(text, PARIS, day=date(2024, 10, 1)).utcoffset() is not None
