from storage.transaction import Transaction
from tests.conversation.support import results
from tests.fakes.model import Call, Fail, Hang
from tests.rig import ADA, BEN
from tests.support import eventually


async def test_a_remembered_fact_is_in_the_next_prompt(rig, model):
    model.script(Call("remember", {"fact": "The door code is 4711"}), "Noted.")
    receipt, reply = await rig.say("my door code is 4711")
    await rig.start()
    await rig.say("hello")

    assert (receipt.buttons, reply.text) == (["Undo"], "Noted.")
    assert "[MEMORY.md:]\n- The door code is 4711" in model.requests[-1].text


async def test_a_burst_gets_one_answer(rig, model):
    await rig.receive("one")
    await rig.receive("two")

    assert await rig.ask("three") == "OK."
    assert [request.last[-15:] for request in model.requests] == ["one\n\ntwo\n\nthree"]


async def test_a_hung_model_gets_one_notice_and_the_next_message_works(rig, model):
    await rig.start(TIDINGS_MODEL_TIMEOUT="0.2")
    model.default = Hang()
    (notice,) = await rig.say("hello")
    assert await rig.ask("hello?") == notice.text
    model.release()
    model.default = "OK."
    await rig.start(TIDINGS_MODEL_TIMEOUT=None)

    assert "TIDINGS_MODEL_TIMEOUT" in notice.text
    assert await rig.ask("again") == "OK."


async def test_a_rate_limit_is_waited_out(rig, model):
    model.script(Fail(429, retry_after=0), "Here.")

    assert await rig.ask("hello") == "Here."


async def test_prompts_receipts_and_notices_are_never_the_assistants_words(rig, model):
    model.script(Call("remember", {"fact": "Likes tea"}), Call("glob", {"pattern": "*"}))
    model.script(Call("file_write", {"path": "a", "content": "b"}), Fail(401))
    _, approval = await rig.say("I like tea")
    await rig.press(approval, "Deny")
    await rig.say("hello?")
    await rig.say("/remind in 1 min tea")
    await rig.wait(minutes=1)
    await rig.say("hello again")

    assert {m.text for m in model.requests[-1].messages if m.role == "assistant"} == {""}


async def test_stop_interrupts_at_once_and_keeps_the_finished_calls(rig, model):
    model.script(Call("remember", {"fact": "Likes tea"}), Hang())
    await rig.receive("I like tea")
    await rig.turns.queue.start_ready()
    await eventually(lambda: len(model.requests) == 2)

    assert (await rig.ask("/stop")).endswith("Stopped.")
    assert await rig.ask("hello") == "OK."
    assert results(model.requests[-1]) == ["Saved."]
    assert await rig.ask("/stop") == "Nothing is running."
    model.release()


async def test_restarts_in_one_turn_neither_repeat_nor_lose_a_round(rig, model):
    model.script(Call("no_such_tool"), Call("file_write", {"path": "a", "content": "1"}), Hang())
    model.script(Call("calendar"), Hang(), "Done.")
    await rig.receive("write it")
    for requests in (3, 5):
        await rig.turns.queue.start_ready()
        await eventually(lambda requests=requests: len(model.requests) == requests)
        await rig.start()
        (await rig.folder() / "a").write_text("edited since")
    await rig.settle()
    model.release()

    called = [call.name for message in model.requests[-1].messages for call in message.calls]
    assert called == ["no_such_tool", "file_write", "calendar"]
    assert (await rig.folder() / "a").read_text() == "edited since"
    assert [message.text for message in rig.sent()] == ["Done."]


async def test_one_users_words_are_not_recalled_for_another(rig, model):
    await rig.say("the marker is quokka")
    await rig.wait(seconds=5)
    for who, found in ((ADA, True), (BEN, False)):
        model.script(Call("memory_recall", {"query": "marker"}), "Looked.")
        await rig.say("look it up", who)
        assert ("quokka" in results(model.requests[-1])[-1]) == found
        assert ("quokka" in await rig.ask("/search marker", who)) == found
    assert "quokka" not in model.requests[-1].text


async def test_three_commits_come_before_a_reply(rig, telegram, monkeypatch):
    await rig.say("Hello")
    await rig.say("Now I am known")
    replies_so_far, commit = [], Transaction.commit

    def counted(tx):
        commit(tx)
        replies_so_far.append(len(rig.sent()))

    monkeypatch.setattr(Transaction, "commit", counted)
    await rig.say("Hello again")
    assert replies_so_far == [2, 2, 2, 3]
