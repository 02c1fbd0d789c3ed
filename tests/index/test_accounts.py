import io

import pytest

from index import backup_index
from index.accounts import Accounts
from index.store import Store
from tests.index.manage_command import Command

PASSWORD = "corréct horse"


@pytest.fixture
def manage(own_site, capsys, monkeypatch):
    """With an account, Ann."""
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{PASSWORD}\nanother password\n"))
    (command := Command(own_site, capsys))("account", "Ann", "--role", "search")
    return command


def test_neither_a_password_nor_a_token_is_stored(manage, own_site, tmp_path):
    accounts = own_site.open().accounts
    token = accounts.log_in(" ann", "corre\N{COMBINING ACUTE ACCENT}ct horse", "test")
    assert (accounts.logged_in(token).name, accounts.log_in(PASSWORD, "Ann", "test")) == ("Ann", None)
    stored = b"".join(path.read_bytes() for path in own_site.index.glob("*.sqlite*"))
    assert [word.encode() in stored for word in ("$argon2id$", "horse", token)] == [True, False, False]
    backup_index(own_site.index, tmp_path / "backup")
    assert Accounts(Store(tmp_path / "backup")).logged_in(token) is None


def test_an_account_is_managed_from_the_command_line_and_each_change_is_logged(manage, own_site, quick_hashing):
    index = own_site.open()
    index.accounts.log_in("Ann", PASSWORD, "test")
    assert manage.json("account", "ANN", "--role", "admin") == [{"name": "Ann", "role": "admin", "logins": 1}]
    assert manage("account", "Ann", "--password") == ["Ann: admin, 0 open logins"]
    assert index.accounts.log_in("Ann", PASSWORD, "test") is None
    assert index.accounts.log_in("Ann", "another password", "test")
    assert manage.json("account", "Ann", "--revoke")[0]["logins"] == 0
    manage("account", "Ann", "--delete")
    assert manage("accounts") == []
    assert [entry["action"] for entry in index.audit.entries()][1:] == [
        *("account added", "login", "role changed", "password changed"),
        *("login failed", "login", "logins revoked", "account removed"),
    ]


@pytest.mark.parametrize(
    ("arguments", "typed", "words"),
    [
        (["Bob"], PASSWORD, "give --role"),
        (["Bob", "--revoke"], "", "no account named 'Bob'"),
        (["Bob", "--role", "admin"], "short", "10 to 256 characters"),
        ([" ", "--role", "admin"], PASSWORD, "needs a name"),
        (["a\x1bb", "--role", "admin"], PASSWORD, "printable"),
    ],
)
def test_a_mistake_gets_one_line_and_adds_nothing(own_site, capsys, monkeypatch, arguments, typed, words):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    assert words in Command(own_site, capsys).refusal("account", *arguments)
    assert not own_site.open().accounts.exist()
