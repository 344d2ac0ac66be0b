"""Who gets in, and how accounts join a user."""

import re

import pytest

from bot.chat import access, codes
from channels.messages import Chat, Inbound, Sender, Tap, Text, Unsupported
from storage.stores import history, users
from storage.stores.codes import waiting_strangers
from tests.fakes.model import Call, Hang
from tests.rig import ADA, BEN
from tests.support import eventually

OWNER, STRANGER, ADA_ON_SLACK = "telegram:7", "telegram:9", "slack:U1"
WRONG_CODE = "AAAA-BBBB-CCCC"


def code_of(text):
    return re.search(r"\b[2-9A-Z]{4}(-[2-9A-Z]{4})+\b", text)[0]


async def owner_code(rig):
    return await rig.db.write_global(lambda tx: codes.issue(tx, users.owner(tx)))


async def is_in(rig, who):
    return "watch –" in await rig.ask("/help", who)


@pytest.fixture
async def owned(rig):
    await rig.say(await owner_code(rig), OWNER)
    return rig


@pytest.mark.parametrize("who", [STRANGER, "slack:U9"])
async def test_by_default_a_stranger_gets_one_refusal_and_costs_nothing(rig, who):
    await rig.start(TIDINGS_ALLOW=None)
    [refusal] = await rig.say("hello", who)
    for more in ("again", "/status", "/link", Unsupported("stickers"), code_of(refusal.text)):
        assert await rig.say(more, who) == []

    assert "private" in refusal.text
    assert rig.model.requests == []
    assert [user.name for user in await rig.db.read(users.everyone)] == ["owner"]


@pytest.mark.parametrize("spelling", ["{}", "/start {}", "/link {}", " `{}` ", "{}."])
async def test_whoever_sends_the_first_code_is_the_owner_and_it_works_once(rig, spelling):
    code = await owner_code(rig)
    assert "You are the owner" in await rig.ask(spelling.format(code.lower()), OWNER)
    assert (await rig.user(OWNER)).is_owner
    assert await rig.ask(code, STRANGER) == codes.WRONG
    assert not await is_in(rig, STRANGER)


async def test_an_owner_who_pressed_start_first_is_not_asked_to_let_themselves_in(rig):
    await rig.say("/start", OWNER)
    [answer] = await rig.say(await owner_code(rig), OWNER)
    assert "You are the owner" in answer.text
    assert await rig.db.read(waiting_strangers) == []


async def test_a_code_expires_and_a_new_one_replaces_the_old(rig):
    replaced, expired = await owner_code(rig), await owner_code(rig)
    assert await rig.ask(replaced, STRANGER) == codes.WRONG
    rig.clock.advance(hours=1)
    assert await rig.ask(expired, STRANGER) == codes.WRONG


async def test_after_five_guesses_even_the_right_code_fails_but_only_for_the_guesser(rig):
    code = await owner_code(rig)
    answers = [await rig.ask(WRONG_CODE, STRANGER) for _ in range(6)]
    assert answers == [codes.WRONG] * 5 + [""]
    assert await rig.say(code, STRANGER) == []
    assert "You are the owner" in await rig.ask(code, OWNER)
    rig.clock.advance(hours=1)
    assert "You are the owner" in await rig.ask(await owner_code(rig), STRANGER)


async def test_a_serial_number_from_a_user_is_just_a_message(rig):
    assert await rig.ask(WRONG_CODE) == "OK."
    assert await rig.ask(f"/link {WRONG_CODE}") == codes.WRONG


async def test_only_the_owners_tap_lets_a_stranger_in(owned):
    code = code_of(await owned.ask("hello", STRANGER))
    request = owned.sent(OWNER)[-1]
    assert code in request.text and STRANGER in request.text

    assert await owned.press(request, "Approve", STRANGER) == []
    [refused] = await owned.press(request, "Approve", BEN)
    assert "not open to you" in refused.text
    assert not await is_in(owned, STRANGER)

    assert (await owned.receive(Tap(request.commands["Approve"]), OWNER)).buttons_spent
    await owned.settle()
    assert "You are in" in owned.sent(STRANGER)[-1].text
    assert await owned.ask("hello", STRANGER) == "OK."
    assert not (await owned.user(STRANGER)).is_owner


async def test_a_denied_stranger_may_ask_again_only_the_next_day(owned):
    await owned.say("hello", STRANGER)
    request = owned.sent(OWNER)[-1]
    await owned.press(request, "Deny", OWNER)
    await owned.press(request, "Approve", OWNER)
    assert await owned.say("please", STRANGER) == []
    owned.clock.advance(days=1)
    assert "private" in await owned.ask("please", STRANGER)


async def test_a_request_expires(owned):
    await owned.say("hello", STRANGER)
    owned.clock.advance(days=1)
    [answer] = await owned.press(owned.sent(OWNER)[-1], "Approve", OWNER)
    assert "expired" in answer.text
    assert not await is_in(owned, STRANGER)


async def test_a_crowd_of_strangers_does_not_flood_the_owner(owned):
    for number in range(100, 112):
        await owned.say("hello", f"telegram:{number}")
    assert sum(bool(message.buttons) for message in owned.sent(OWNER)) == access.MOST_ANNOUNCED
    assert len(await owned.db.read(waiting_strangers)) == 12


@pytest.mark.parametrize("name", ["[tap](http://x.test) **b**", "../../x", "Owner", "\ud83d\0", ""])
async def test_a_strangers_name_is_only_text(owned, name):
    owned.fakes["telegram"].open_chat("9")
    await owned.intake.receive(Inbound("k", Chat("telegram", "9"), Sender("9", name), Text("hi")))
    await owned.settle()
    request = owned.sent(OWNER)[-1]
    assert {style for style, *_ in request.styled} == {"code"}

    await owned.press(request, "Approve", OWNER)
    assert not (await owned.user(STRANGER)).is_owner
    assert (await owned.folder(STRANGER)).resolve().parent == owned.home / "users"


async def test_the_allow_setting_admits_only_while_it_says_so(rig):
    await rig.start(TIDINGS_ALLOW="slack:*")
    assert await is_in(rig, ADA_ON_SLACK)
    assert not await is_in(rig, ADA)
    await rig.start(TIDINGS_ALLOW=None)
    assert not await is_in(rig, ADA_ON_SLACK)


@pytest.mark.parametrize("allow", [ADA, f"{ADA},{ADA_ON_SLACK}"])
async def test_link_joins_an_account_without_a_history_at_once(rig, allow):
    await rig.start(TIDINGS_ALLOW=allow)
    await rig.say("my cat is Miso")
    await rig.say("/help", ADA_ON_SLACK)
    assert "Linked" in await rig.ask(code_of(await rig.ask("/link")), ADA_ON_SLACK)
    assert await rig.ask("her name?", ADA_ON_SLACK) == "OK."
    assert "Miso" in rig.model.requests[-1].text


@pytest.mark.parametrize("past", ["hello", '/watch "rent"', "/remind in 2 hours tea", None])
async def test_link_asks_before_it_sets_anything_aside(rig, past):
    await rig.say("/help", BEN)
    await (rig.say(past, BEN) if past else rig.news("A mail.", BEN))
    [question] = await rig.say(code_of(await rig.ask("/link")), BEN)
    assert question.buttons == ["Link", "Cancel"]
    await rig.press(question, "Cancel", BEN)
    assert (await rig.user(BEN)).name == "ben"


async def test_a_history_that_is_set_aside_is_kept_but_leaves_the_prompt(rig):
    await rig.say("my dog is Rex", BEN)
    ben = await rig.user(BEN)
    [question] = await rig.say(code_of(await rig.ask("/link")), BEN)
    await rig.press(question, "Link", ADA)
    assert (await rig.user(BEN)).name == "ben"

    await rig.press(question, "Link", BEN)
    await rig.say("hello", BEN)
    assert (await rig.user(BEN)).name == "ada"
    assert "Rex" not in rig.model.requests[-1].text
    assert (await rig.db.read(history.rows, ben.id, after=0))[0].text == "my dog is Rex"


async def test_a_code_sent_from_the_wrong_account_is_not_used_up(rig):
    code = code_of(await rig.ask("/link"))
    assert await rig.ask(code) == access.SAME_USER
    assert "Linked" in await rig.ask(code, ADA_ON_SLACK)


async def test_the_owner_cannot_link_their_ownership_away(owned):
    code = code_of(await owned.ask("/link", BEN))
    assert await owned.ask(code, OWNER) == access.OTHER_WAY
    assert (await owned.user(OWNER)).is_owner
    assert not (await owned.user(BEN)).is_owner


async def shut_out(rig, who):
    def revoke(tx):
        access.shut_out(tx, rig.app.admission, users.account(tx, *who.split(":")))

    await rig.db.write_global(revoke)


@pytest.fixture
async def request_to_join(owned):
    await owned.say("hello", STRANGER)
    return owned.sent(OWNER)[-1]


async def test_a_revoked_account_gets_no_answer_to_what_was_waiting(owned, model, request_to_join):
    await owned.press(request_to_join, "Approve", OWNER)
    code = code_of(await owned.ask("/link", STRANGER))
    model.script(Call("glob", {"pattern": "*"}), Hang(Call("remember", {"fact": "A fact"})))
    await owned.receive("running", STRANGER)
    await owned.turns.queue.start_ready()
    await eventually(lambda: len(model.requests) == 2)
    await owned.receive("waiting", STRANGER)
    before = len(owned.sent(STRANGER))

    await shut_out(owned, STRANGER)
    model.release()
    await owned.settle()
    assert (len(model.requests), len(owned.sent(STRANGER))) == (2, before)
    assert (await owned.folder(STRANGER) / "MEMORY.md").read_text() == ""
    await owned.say(code, STRANGER)
    assert not await is_in(owned, STRANGER)


async def test_an_account_that_left_the_allow_setting_gets_no_answer_either(rig):
    await rig.receive("hello")
    await rig.receive("/memory")
    await rig.start(TIDINGS_ALLOW=BEN)
    await rig.settle()
    assert rig.sent() == []


@pytest.mark.parametrize("way_in", ["command line", "setting"])
async def test_turning_down_someone_who_is_in_says_so(owned, request_to_join, way_in):
    if way_in == "setting":
        await owned.start(TIDINGS_ALLOW=STRANGER)
    else:
        await owned.db.write_global(
            lambda tx: access.let_in(tx, owned.app.documents, *waiting_strangers(tx))
        )
    [answer] = await owned.press(request_to_join, "Deny", OWNER)
    assert "stay out" not in answer.text and STRANGER in answer.text
