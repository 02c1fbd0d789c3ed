import ssl

import pytest
import trustme

from app.network import Network
from tests.app.client import PASSWORD, ask, log_in

NAME = "site.example"


@pytest.fixture
def tls(tmp_path):
    """The server's options, and a client's context that trusts it."""
    authority, context = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(context)
    issued, files = authority.issue_cert("127.0.0.1"), {"certificate": tmp_path / "c.pem", "key": tmp_path / "k.pem"}
    issued.cert_chain_pems[0].write_to_path(files["certificate"])
    issued.private_key_pem.write_to_path(files["key"])
    return files, context


def test_tls_is_served_from_a_certificate_under_the_given_names_only(serve, staffed, tls):
    files, context = tls
    address, browser = serve(staffed, names=(NAME,), **files), {"tls": context, "Host": f"{NAME}:7860"}
    answer = ask(address, "/api/login", "POST", {"name": "admin", "password": PASSWORD}, **browser)
    cookie, *flags = answer.headers["Set-Cookie"].split("; ")
    assert (cookie.partition("=")[0], set(flags)) == (
        "__Host-mos-login",
        {"HttpOnly", "Path=/", "SameSite=lax", "Secure"},
    )

    def status(**changes):
        return ask(address, "/api/site", **browser | {"Cookie": cookie} | changes).status

    assert status(Origin=f"https://{NAME}:7860") == 200
    assert [status(Origin=f"http://{NAME}:7860"), status(Host="other.example"), status(Cookie="")] == [403, 403, 401]
    with pytest.raises(ConnectionError):
        ask(address, "/api/site")


def test_behind_a_proxy_only_its_https_is_answered_and_the_sender_is_logged(serve, staffed):
    address = serve(staffed, names=(NAME,), proxy="127.0.0.1")
    forwarded = {"Host": NAME, "X_Forwarded_Proto": "https", "X_Forwarded_For": "192.0.2.1, 192.0.2.7"}
    login = log_in(address, "admin", **forwarded)
    assert ask(address, "/config", **forwarded, **login).json()["root"] == f"https://{NAME}"
    assert list(staffed.audit.entries())[-1]["via"] == "page, from 192.0.2.7"
    assert ask(address, "/api/site", **forwarded | {"X_Forwarded_Proto": "http"}, **login).status == 403

    not_from_the_proxy = serve(staffed, names=(NAME,), proxy="127.0.0.2")
    assert ask(not_from_the_proxy, "/api/site", **forwarded, **login).status == 403


def test_the_address_to_open_is_the_one_that_browsers_use(tls):
    with Network(port=0).listen() as listener:
        port = listener.getsockname()[1]
        assert Network().address_of(listener) == f"http://127.0.0.1:{port}"
        assert Network("0.0.0.0", names=(NAME,), **tls[0]).address_of(listener) == f"https://{NAME}:{port}"
        assert Network("2001:db8::1", **tls[0]).address_of(listener) == f"https://[2001:db8::1]:{port}"
        assert Network(names=(NAME,), proxy="127.0.0.1").address_of(listener) == f"https://{NAME}"
