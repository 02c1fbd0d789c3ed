"""The actions of `index.manage` about who may use an index and who did: accounts, the audit log, and trust."""

import argparse
import getpass
import json
import sys
from pathlib import Path

from export.manifest import is_bundle
from export.trust import trust
from index.accounts import ROLES, Account, Accounts
from index.actors import THIS_USER
from index.audit import FIELDS
from index.options import add_action, add_force, check_target
from index.printing import counted, print_json, print_text, print_written
from index.store import Store
from index.tables import ENCODING, write_table
from mos_model.command import FAILED, say
from mos_model.errors import MosError
from mos_model.files import replacing


def add_actions(actions: argparse._SubParsersAction) -> None:
    add_action(actions, "accounts", _accounts, "list the page's accounts")
    command = add_action(actions, "account", _account, "add or change an account; once there is one, all must log in")
    command.add_argument("name")
    command.add_argument("--role", choices=ROLES, help="a new account needs one, and is asked for a password")
    command.add_argument("--password", action="store_true", help="ask for a new one, and end the account's logins")
    command.add_argument("--revoke", action="store_true", help="end the account's logins")
    command.add_argument("--delete", action="store_true", help="remove the account; its cases stay")

    explanation = "verify or export the audit log"
    audit = actions.add_parser("audit", help=explanation, description=explanation).add_subparsers(required=True)
    command = add_action(audit, "verify", _verify, "check the chain of hashes, and print its head")
    command.add_argument("--head", metavar="HASH", help="an earlier head, which must still be in the chain")
    command = add_action(audit, "export", _export, "print every entry as JSON Lines, or write a CSV")
    command.add_argument("--out", type=Path, metavar="FILE", help="the CSV")
    add_force(command)

    command = add_action(actions, "trust", _trust, "let a TorchScript bundle run, for you, from now on")
    command.add_argument("--model", type=Path, required=True, metavar="PATH", help="the bundle")


def _accounts(options: argparse.Namespace) -> None:
    accounts = Accounts(Store(options.index)).all()
    for account, logins in accounts.items():
        _print_account(account, logins, options)
    if not accounts:
        say("There are no accounts, so the page serves this computer only. Add one with `account NAME --role ROLE`.")


def _account(options: argparse.Namespace) -> None:
    accounts = Accounts(Store(options.index))
    if accounts.find(options.name) or options.revoke or options.delete:
        account = accounts.named(options.name)
        if options.delete:
            accounts.remove(account)
            return say(f"Removed the account {account.name!r}.")
        if options.password:
            accounts.set_password(account, _new_password())
        if options.role:
            accounts.set_role(account, options.role)
        if options.revoke:
            accounts.revoke(account)
    elif options.role:
        accounts.add(options.name, options.role, _new_password())
    else:
        raise MosError(f"There is no account named {options.name!r}. To add it, give --role {'|'.join(ROLES)}.")
    account = accounts.named(options.name)
    return _print_account(account, accounts.all()[account], options)


def _new_password() -> str:
    """Never an argument, which every user of the computer could read."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    try:
        if (password := getpass.getpass("New password: ")) == getpass.getpass("Again: "):
            return password
    except EOFError:
        pass
    raise MosError("The two passwords differ, so nothing has changed. Try again.")


def _print_account(account: Account, logins: int, options: argparse.Namespace) -> None:
    if options.json:
        print_json({"name": account.name, "role": account.role, "logins": logins})
    else:
        print_text(f"{account.name}: {account.role}, {counted(logins, 'open login')}")


def _verify(options: argparse.Namespace) -> int:
    found = Store(options.index).audit.verify(options.head and options.head.strip().lower())
    if options.json:
        print_json(found)
    elif not found.problem:
        print_text(found.head)
    if found.problem:
        say(f"The audit log is broken. {found.problem} Compare it with an export or a backup.")
        return FAILED
    say(f"The audit log is sound, up to entry {found.entries}. Keep its head on another computer.")
    return 0


def _export(options: argparse.Namespace) -> None:
    log = Store(options.index).audit
    if options.out:
        check_target(options.out, options)
    log.record(THIS_USER, "audit export")
    if not options.out:
        for entry in log.entries():
            print_json(entry)
        return
    with replacing(options.out) as partial, partial.open("w", encoding=ENCODING, newline="") as file:
        rows = (entry | {"details": json.dumps(entry["details"], ensure_ascii=False)} for entry in log.entries())
        write_table(file, FIELDS, rows)
    print_written(options.out, as_json=options.json)


def _trust(options: argparse.Namespace) -> None:
    if not is_bundle(options.model):
        raise MosError(f"{options.model} is not a bundle. Name the folder that holds manifest.json.")
    say(f"{options.model} is trusted from now on." if trust(options.model) else "An ONNX bundle needs no trust.")
