"""What each role may have."""

import re

from fastapi.routing import iter_route_contexts

from app.guard import BEFORE_LOGIN, GRADIO_FOLDERS, GRADIO_PAGES
from app.network import Network
from app.server import create_server
from index.accounts import ROLES
from index.media.pictures import encode_jpeg
from tests import toy
from tests.app.client import PASSWORD, ask, browse_all, log_in, running

ANN = encode_jpeg(toy.crop(toy.ANN))
BODIES = {"/api/pictures": ANN, "/api/people": ANN}
LEAST_ROLE = {
    "GET /api/site": "search",
    "GET /api/coverage": "search",
    "GET /api/examples": "search",
    "GET /api/browse": "search",
    "POST /api/pictures": "search",
    "POST /api/people": "search",
    "GET /api/appearances/{appearance}/crop": "search",
    "GET /api/appearances/{appearance}/crops": "search",
    "GET /api/appearances/{appearance}/scene": "search",
    "GET /api/appearances/{appearance}/clip": "search",
    "POST /api/appearances/{appearance}/case": "search",
    "GET /api/cases": "search",
    "GET /api/cases/{number}": "search",
    "PATCH /api/cases/{number}": "search",
    "DELETE /api/cases/{number}": "search",
    "DELETE /api/cases/{number}/pictures/{key}": "search",
    "PUT /api/cases/{number}/marks/{appearance}": "search",
    "POST /api/cases/{number}/undo": "search",
    "GET /api/cases/{number}/preview": "handover",
    "POST /api/cases/{number}/handover": "handover",
    "PUT /api/cases/{number}/hold": "admin",
    "POST /api/logout": "search",
}
"""For one's own case and results."""


def routes_of(app, prefix=""):
    """(method, path) of every route, those of mounted applications too."""
    for route in iter_route_contexts(app.routes):
        if hasattr(inner := getattr(route.original_route, "app", None), "routes"):
            yield from routes_of(inner, prefix + route.path)
        else:
            yield from ((method, prefix + route.path) for method in sorted(route.methods or ["GET"]))


def filled(path, **values):
    return re.sub(r"\{(\w+)[^}]*\}", lambda name: str(values.get(name[1], 1)), path)


def confirmed_case(index, owner):
    hit = index.search(toy.crop(toy.CAT))[0].appearance
    case = index.cases.new("Lost child", index.accounts.named(owner).id)
    case.mark(hit, "confirmed")
    return {"number": case.id, "appearance": hit}


def test_every_route_refuses_what_a_role_does_not_allow(staffed):
    server = create_server(staffed, None, Network())
    routes = list(routes_of(server.config.app))
    ours = [(method, path) for method, path in routes if path.startswith("/api/") and path not in BEFORE_LOGIN]
    closed = [(m, p) for m, p in routes if p not in GRADIO_PAGES and not p.startswith(("/api/", *GRADIO_FOLDERS))]
    assert {f"{method} {path}" for method, path in ours} == LEAST_ROLE.keys()
    assert ("POST", "/gradio_api/upload") in closed

    with running(server) as address:
        values = confirmed_case(staffed, "admin")
        logged_out = {(m, p): ask(address, filled(p, **values), m).status for m, p in routes if p not in BEFORE_LOGIN}
        assert {route: status for route, status in logged_out.items() if status not in (401, 404)} == {}
        assert {logged_out[route] for route in ours} == {401}

        for role in ROLES:
            login = log_in(address, role)
            assert {ask(address, filled(path), method, **login).status for method, path in closed} == {404}
            browse_all(address, **login)
            for method, path in sorted(ours, key=lambda route: route[1] == "/api/logout"):
                body = {"name": role} if method == "PATCH" else BODIES.get(path)
                target = filled(path, **confirmed_case(staffed, role)) + "?when=14:00"
                allowed = ROLES.index(role) >= ROLES.index(LEAST_ROLE[f"{method} {path}"])
                assert ask(address, target, method, body, **login).status == (200 if allowed else 403), (role, target)


def test_an_unmasked_hand_over_is_for_administrators(serve, staffed):
    address, case = serve(staffed), confirmed_case(staffed, "search")["number"]
    for role, status in (("search", 403), ("handover", 403), ("admin", 200)):
        for method, route in (("GET", "preview"), ("POST", "handover")):
            answer = ask(address, f"/api/cases/{case}/{route}?masked=false", method, **log_in(address, role))
            assert answer.status == status
    handed = [
        (e["who"], e["case"], e["details"]["masked"]) for e in staffed.audit.entries() if e["action"] == "hand-over"
    ]
    assert handed == [("admin", "Lost child", False)]


def test_anothers_case_is_closed_to_a_searcher_and_its_uploads_to_everyone(serve, staffed):
    staffed.accounts.add("other", "search", PASSWORD)
    address = serve(staffed)
    owner, other, clerk, admin = (log_in(address, name) for name in ("search", "other", "handover", "admin"))
    added = ask(address, "/api/pictures", "POST", ANN, **owner).json()
    case = f"/api/cases/{added['case']}"

    browse_all(address, **other)
    for method, path in (route.split() for route in LEAST_ROLE if "{number}" in route):
        body = {"name": "Mine"} if method == "PATCH" else None
        assert ask(address, filled(path, number=added["case"]), method, body, **other).status == 403
    assert ask(address, f"/api/pictures?case={added['case']}", "POST", ANN, **other).status == 403
    listed = [len(ask(address, "/api/cases", **login).json()["cases"]) for login in (owner, other, clerk)]
    assert listed == [1, 0, 1]

    for login in (clerk, admin):
        seen = ask(address, case, **login).json()
        assert (seen["pictures"], seen["withheld"], seen["cards"][0]["hit"]["strength"]) == ([], 1, "strong")
        ask(address, f"{case}/pictures/{added['key']}", "DELETE", **login)
    assert [picture["key"] for picture in ask(address, case, **owner).json()["pictures"]] == [added["key"]]
    assert [ask(address, case, "DELETE", **login).status for login in (clerk, admin)] == [403, 200]


def test_only_ones_own_results_are_shown(serve, staffed):
    address = serve(staffed)
    searcher, admin = log_in(address, "search"), log_in(address, "admin")
    case = ask(address, "/api/pictures", "POST", ANN, **searcher).json()["case"]
    cards = ask(address, f"/api/cases/{case}?camera=lifts", **searcher).json()["cards"]
    results = {card["hit"]["appearance"] for card in cards}

    def shown(login):
        return {n for n in range(12) if ask(address, f"/api/appearances/{n}/crop", **login).status == 200}

    assert (len(results), shown(searcher), shown(admin)) == (2, results, set())
    unseen = staffed.search(toy.crop(toy.DAN))[0].appearance
    for method, path in (route.split() for route in LEAST_ROLE if "{appearance}" in route):
        assert ask(address, filled(path, number=case, appearance=unseen), method, **searcher).status == 403


def test_searches_and_browsing_are_logged_with_who_and_why(serve, staffed):
    address = serve(staffed)
    login = log_in(address, "search")
    case = ask(address, "/api/pictures", "POST", ANN, **login).json()["case"]
    ask(address, f"/api/cases/{case}?camera=lifts&after=14:00", **login)
    ask(address, "/api/browse?when=14:05&reason=Lost+child", **login)
    *_, logged_in, search, browse = staffed.audit.entries()
    assert {(entry["who"], entry["via"]) for entry in (logged_in, search, browse)} == {
        ("search", "page, from 127.0.0.1")
    }
    assert (logged_in["action"], search["case"], browse["reason"]) == ("login", *staffed.cases.all(), "Lost child")
    assert (search["details"]["cameras"], search["details"]["after"]) == (["lifts"], "14:00")
    assert re.fullmatch("[0-9a-f]{64}", search["details"]["query"])


def test_the_first_account_closes_a_running_page_and_removing_it_does_not_open_it(serve, own_site, quick_hashing):
    address = serve(index := own_site.open())
    assert ask(address, "/api/site").json()["account"] is None
    account = index.accounts.add("Ann", "admin", PASSWORD)
    assert ask(address, "/api/site").status == 401
    index.accounts.remove(account)
    assert ask(address, "/api/site").status == 401
