from tests import toy
from tests.app.client import ask, browse_all, served


def test_clips_and_hand_overs_leave_no_file_behind(own_site):
    index = own_site.open()
    recorded, pictured = (index.search(toy.crop(person))[0].appearance for person in (toy.CAT, toy.DAN))
    case = index.cases.new("Lost child")
    case.mark(recorded, "confirmed")
    with served(index) as address:
        browse_all(address)
        assert ask(address, f"/api/appearances/{recorded}/clip").content[4:8] == b"ftyp"
        assert "has no clip" in ask(address, f"/api/appearances/{pictured}/clip").json()["problem"]
        assert ask(address, f"/api/cases/{case.id}/handover", "POST").content[:2] == b"PK"
    assert list((own_site.index / "scratch").iterdir()) == []
