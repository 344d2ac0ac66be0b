"""`tidings users` and `tidings usage`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from bot.cli.common import OWNER, JsonOption, Refusal, UserOption, find_user, report, with_app
from bot.cli.transfer import commands as transfer

if TYPE_CHECKING:
    from bot.service.app import App
    from storage.stores.codes import Stranger
    from storage.transaction import Transaction

app = typer.Typer(help="List people, let them in or out, and make codes and API tokens.")
Code = Annotated[str, typer.Argument(help="The code that the stranger was given.")]


@app.callback(invoke_without_command=True)
def default(context: typer.Context, as_json: JsonOption = False) -> None:
    if context.invoked_subcommand is None:
        show(as_json)


@app.command("list")
def show(as_json: JsonOption = False) -> None:
    """List the users, and the strangers who wait to be let in."""
    found = with_app(lambda app: app.db.read(_everyone, app))
    lines = [
        f"{user['name']}: {', '.join(user['accounts']) or 'no account'}" for user in found["users"]
    ]
    lines += [f"waiting: {s['name']} ({s['account']}), code {s['code']}" for s in found["waiting"]]
    report(found, lines, as_json)


@app.command()
def approve(code: Code) -> None:
    """Let a stranger in."""
    from bot.chat import access

    def let_in(tx: "Transaction", app: "App") -> str:
        return access.let_in(tx, app.documents, _waiting(tx, code)).name

    print(f"Let in as {with_app(lambda app: app.db.write_global(let_in, app))}.")


@app.command()
def deny(code: Code) -> None:
    """Turn a stranger down."""
    from bot.chat import access

    def turn_down(tx: "Transaction", app: "App") -> str:
        return access.turn_down(tx, app.admission, _waiting(tx, code))

    print(with_app(lambda app: app.db.write_global(turn_down, app)))


@app.command()
def revoke(account: Annotated[str, typer.Argument(help="Such as telegram:123.")]) -> None:
    """Shut an account out again, keeping its user's data."""
    from bot.chat import access
    from storage.stores import users

    def shut_out(tx: "Transaction", app: "App") -> None:
        channel, _, sender_id = account.partition(":")
        found = users.account(tx, channel, sender_id)
        if found is None:
            raise Refusal(f"There is no account {account}. `tidings users` lists them.")
        if app.admission.allows(channel, sender_id):
            raise Refusal(f"TIDINGS_ALLOW lets {account} in: take it out of there first.")
        access.shut_out(tx, app.admission, found)

    with_app(lambda app: app.db.write_global(shut_out, app))
    print(f"{account} is shut out.")


@app.command()
def code(user: UserOption = OWNER) -> None:
    """Print a one-time code. The account that sends it to the bot within an hour joins the user."""
    from bot.chat import codes

    async def issue(app: "App") -> str:
        return await app.db.write_global(codes.issue, await find_user(app, user))

    print(with_app(issue))


@app.command()
def token(
    user: UserOption = OWNER,
    label: Annotated[str, typer.Option(help="What the token is for.")] = "",
    revoke: Annotated[int | None, typer.Option(help="Revoke the token with this id.")] = None,
) -> None:
    """Print a new bearer token for the API and MCP over HTTP. It is shown only once."""
    from storage.stores import tokens

    async def change(app: "App") -> str:
        user_id = (await find_user(app, user)).id
        if revoke is None:
            return await app.db.write(user_id, tokens.issue, user_id, label)
        if not await app.db.write(user_id, tokens.revoke, user_id, revoke):
            raise Refusal(f"{user} has no token {revoke}. `tidings users --json` lists them.")
        return "Revoked."

    print(with_app(change))


app.command("remove")(transfer.remove_user)


def usage(user: UserOption = OWNER, as_json: JsonOption = False) -> None:
    """Show what the models have cost, by day, purpose and model."""
    from bot.agent import usage as spending

    async def read(app: "App") -> dict[str, Any]:
        return await app.db.read(spending.usage, await find_user(app, user), app.budgets)

    spent = with_app(read)
    report(spent, spending.usage_lines(spent), as_json)


def _waiting(tx: "Transaction", code: str) -> "Stranger":
    from bot.chat import access

    if stranger := access.waiting_with(tx, code):
        return stranger
    raise Refusal("Nobody is waiting with that code. `tidings users` lists those who are.")


def _everyone(tx: "Transaction", app: "App") -> dict[str, Any]:
    from bot.service.app import TERMINAL
    from storage.stores import codes, tokens, users

    listed = [
        {
            "name": user.name,
            "timezone": user.timezone,
            "accounts": [
                str(account) if app.admission.admits(account) else f"{account} (not let in)"
                for account in users.accounts_of(tx, user.id)
                if account.channel != TERMINAL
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
