from concurrent.futures import ThreadPoolExecutor

from app.throttle import Throttle
from index import limits
from tests.app.client import PASSWORD, ask, log_in


def attempt(address, name, password):
    return ask(address, "/api/login", "POST", {"name": name, "password": password})


def test_a_login_ends_when_it_is_given_up_revoked_or_old(serve, staffed, monkeypatch):
    address, account = serve(staffed), staffed.accounts.named("search")
    for end in (
        lambda login: ask(address, "/api/logout", "POST", **login),
        lambda _: staffed.accounts.revoke(account),
        lambda _: staffed.accounts.set_password(account, PASSWORD),
    ):
        login = log_in(address, "search")
        assert ask(address, "/api/site", **login).json()["account"] == "search"
        end(login)
        assert ask(address, "/api/site", **login).status == 401
    monkeypatch.setattr(limits, "LOGIN_HOURS", 0)
    assert ask(address, "/api/site", **log_in(address, "search")).status == 401


def test_a_new_role_applies_to_an_open_login(serve, staffed):
    login = log_in(address := serve(staffed), "admin")
    staffed.accounts.set_role(staffed.accounts.named("admin"), "search")
    assert ask(address, "/api/site", **login).json()["role"] == "search"


def test_a_burst_of_guesses_is_throttled_whatever_the_spelling(serve, staffed, monkeypatch):
    address = serve(staffed)
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda name: attempt(address, name, "a guess"), ["admin", " ADMIN "] * 4))
    assert sorted(answer.status for answer in answers) == [403] * 5 + [429] * 3
    assert "Try again in 5 minutes" in attempt(address, "admin", PASSWORD).json()["problem"]
    assert attempt(address, "search", PASSWORD).status == 200
    monkeypatch.setattr(limits, "FAILURE_MINUTES", 0)
    assert attempt(address, "admin", PASSWORD).status == 200


def test_one_sender_cannot_guess_across_many_names():
    throttle = Throttle()
    for number in range(limits.FAILURES_PER_ADDRESS):
        assert throttle.wait_s(f"name {number}", "one") == 0
        throttle.note_failure(f"name {number}", "one")
    assert throttle.wait_s("fresh", "one") > throttle.wait_s("fresh", "another") == 0


def test_bad_logins_get_a_reason_that_tells_nothing(serve, staffed):
    address = serve(staffed)
    answers = [attempt(address, *given) for given in (("admin", ""), ("nobody", PASSWORD), ("\ud800\0", "\ud800"))]
    assert {(answer.status, answer.json()["problem"]) for answer in answers} == {
        (403, "The name or the password is wrong.")
    }
    assert ask(address, "/api/login", "POST", {"name": "admin"}).status == 422
    assert attempt(address, "admin", "x" * 20_000).status == 413
    assert ask(address, "/api/site", Cookie="mos-login=\xe9; ;=").status == 401
