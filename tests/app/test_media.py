import tempfile

from tests import toy
from tests.app.client import ask, served


def test_clips_and_hand_overs_leave_no_file_behind(own_site, tmp_path, monkeypatch):
    index = own_site.open()
    recorded, pictured = (index.search(toy.crop(person))[0].appearance for person in (toy.CAT, toy.DAN))
    case = index.cases.new("Lost child")
    case.mark(recorded, "confirmed")
    (scratch := tmp_path / "scratch").mkdir()
    with served(index) as address:
        monkeypatch.setattr(tempfile, "tempdir", str(scratch))
        assert ask(address, f"/api/appearances/{recorded}/clip").content[4:8] == b"ftyp"
        assert "has no clip" in ask(address, f"/api/appearances/{pictured}/clip").json()["problem"]
        assert ask(address, f"/api/cases/{case.id}/handover", "POST").content[:2] == b"PK"
    assert list(scratch.iterdir()) == []
