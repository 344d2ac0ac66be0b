"""`tidings users`, `usage` and `dashboard`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bot.cli.common import OWNER, JsonOption, Refusal, UserOption, find_user, pass_app, report
from bot.cli.transfer import commands as transfer

if TYPE_CHECKING:
    from bot.service.app import App
    from storage.stores.codes import Stranger
    from storage.stores.users import User
    from storage.transaction import Transaction

app = typer.Typer(help="List people and groups, let them in or out, and make codes and API tokens.")
Code = Annotated[str, typer.Argument(help="The code that the stranger was given.")]


@app.callback(invoke_without_command=True)
def default(context: typer.Context, as_json: JsonOption = False) -> None:
    if context.invoked_subcommand is None:
        show(as_json)


@app.command("list")
@pass_app
async def show(app: "App", as_json: JsonOption = False) -> None:
    """List the users and groups, and the strangers who wait to be let in."""
    found = await app.db.read(_everyone, app)
    lines = [
        f"{user['name']}{' (group)' if user['group'] else ''}: "
        f"{', '.join(user['accounts']) or 'no account'}"
        for user in found["users"]
    ]
    lines += [f"waiting: {s['name']} ({s['account']}), code {s['code']}" for s in found["waiting"]]
    report(found, lines, as_json)


@app.command()
@pass_app
async def approve(
    app: "App",
    code: Annotated[
        str, typer.Argument(help="The stranger's code, or a group such as telegram:-100123.")
    ],
) -> None:
    """Let a stranger in, or a group that was shut out."""
    from bot.chat import access
    from storage.stores import users

    def let_in(tx: "Transaction") -> "User":
        channel, _, chat_id = code.partition(":")
        account = users.account(tx, channel, chat_id)
        if account and (group := users.get(tx, account.user_id)).is_group:
            account.approved = True
            return group
        return access.let_in(tx, app.documents, _waiting(tx, code))

    print(f"Let in as {(await app.db.write_global(let_in)).name}.")


@app.command()
@pass_app
async def deny(app: "App", code: Code) -> None:
    """Turn a stranger down."""
    from bot.chat.access import turn_down

    print(await app.db.write_global(lambda tx: turn_down(tx, app.admission, _waiting(tx, code))))


@app.command()
@pass_app
async def revoke(
    app: "App", account: Annotated[str, typer.Argument(help="Such as telegram:123.")]
) -> None:
    """Shut an account or a group out again, keeping its user's data."""
    from bot.chat import access
    from storage.stores import users

    def shut_out(tx: "Transaction") -> None:
        channel, _, sender_id = account.partition(":")
        found = users.account(tx, channel, sender_id)
        if found is None:
            raise Refusal(f"There is no account {account}. `tidings users` lists them.")
        if app.admission.allows(channel, sender_id):
            raise Refusal(f"TIDINGS_ALLOW lets {account} in: take it out of there first.")
        access.shut_out(tx, app.admission, found)

    await app.db.write_global(shut_out)
    print(f"{account} is shut out.")


@app.command()
@pass_app
async def code(app: "App", user: UserOption = OWNER) -> None:
    """Print a one-time code. The account that sends it to the bot within an hour joins the user."""
    from bot.chat import codes

    found = await find_user(app, user)
    if found.is_group:  # The private chat of whoever joined it would be read out in the group.
        raise Refusal(f"{user} is a group, which no account can join.")
    print(await app.db.write_global(codes.issue, found))


@app.command()
@pass_app
async def token(
    app: "App",
    user: UserOption = OWNER,
    label: Annotated[str, typer.Option(help="What the token is for.")] = "",
    revoke: Annotated[int | None, typer.Option(help="Revoke the token with this id.")] = None,
) -> None:
    """Print a new bearer token for the API and MCP over HTTP. It is shown only once."""
    from storage.stores import tokens

    user_id = (await find_user(app, user)).id
    if revoke is None:
        print(await app.db.write(user_id, tokens.issue, user_id, label))
    elif await app.db.write(user_id, tokens.revoke, user_id, revoke):
        print("Revoked.")
    else:
        raise Refusal(f"{user} has no token {revoke}. `tidings users --json` lists them.")


app.command("remove")(transfer.remove_user)


@pass_app
async def usage(app: "App", user: UserOption = OWNER, as_json: JsonOption = False) -> None:
    """Show what the models have cost, by day, purpose and model."""
    from bot.agent import usage as spending

    spent = await app.db.read(spending.usage, await find_user(app, user), app.budgets)
    report(spent, spending.usage_lines(spent), as_json)


@pass_app
async def dashboard(app: "App", user: UserOption = OWNER) -> None:
    """Print a one-time link that signs a user in to the dashboard."""
    from bot.chat import sign_in

    found, base = await find_user(app, user), app.settings.link_base
    if base is None:
        raise Refusal(sign_in.OFF)
    if not await app.db.read(app.admission.admits_user, found):
        raise Refusal(f"{user} has no account that is let in. `tidings users` lists them.")
    print(await app.db.write(found.id, sign_in.link, base, found))
    print(f"{sign_in.TERMS} Tidings must be running.", file=sys.stderr)


def _waiting(tx: "Transaction", code: str) -> "Stranger":
    from bot.chat import access

    if stranger := access.waiting_with(tx, code):
        return stranger
    raise Refusal("Nobody is waiting with that code. `tidings users` lists those who are.")


def _everyone(tx: "Transaction", app: "App") -> dict[str, Any]:
    from storage.stores import codes, tokens, users

    listed = [
        {
            "name": user.name,
            "group": user.is_group,
            "timezone": user.timezone,
            "accounts": [
                str(account) if app.admission.admits(account) else f"{account} (not let in)"
                for account in users.remote_accounts_of(tx, user.id)
            ],
            "tokens": [{"id": t.id, "label": t.label} for t in tokens.of_user(tx, user.id)],
        }
        for user in users.everyone(tx)
    ]
    waiting = [
        {"name": s.name, "account": f"{s.channel}:{s.sender_id}", "code": s.code}
        for s in codes.waiting_strangers(tx)
    ]
    return {"users": listed, "waiting": waiting}
