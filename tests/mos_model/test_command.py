import pytest

from mos_model.command import printable


@pytest.mark.parametrize("text", ["入口\u3000カメラ", "10.00\u202fAM", "👩\u200d👧", "a\u00a0b", "\u200fمدخل"])
def test_the_spaces_and_joiners_of_any_script_stay(text):
    assert printable(text) == text


def test_what_would_break_a_line_or_steer_a_terminal_is_spelled_out():
    assert printable("a\n\x1b[2J\x9b\u2028\u202e\udcff") == r"a\n\x1b[2J\x9b\u2028\u202e\udcff"
