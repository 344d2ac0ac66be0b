"""An export reads every table, or the table is listed here with the reason why not."""

import re

from sqlalchemy import event

from bot.cli.transfer.export import export
from bot.cli.transfer.records import FOR_READING, KINDS
from storage.snapshot import Snapshot
from tests.releases.test_samples import THIS_RELEASE, contents, open_sample
from tests.servers import Dovecot

LEFT_OUT = {
    "api_tokens": "secret",
    "sign_ins": "secret",
    "link_codes": "secret",
    "memory_tombstones": "a short forgotten phrase could be guessed from its hash",
    "outbox": "it may hold a sign-in link or a code, and its replies and alerts are in the history",
    "code_guesses": "about someone who is not a user",
    "strangers": "about someone who is not a user",
    "events": "made again from memory.jsonl",
    "memory_mentions": "made again from memory.jsonl",
    "memory_points": "made again from memory.jsonl",
    "memory_sources": "made again from memory.jsonl",
    "compactions": "made again from history.jsonl and summaries.jsonl",
    "conditions": "found again by the heartbeat, if something is still broken",
    "marked_lines": "only hashes, and an import marks every line",
    "alert_citations": "only row numbers and hashes: the words are in the alert's evidence",
    "past_news": "only row numbers and times, and nothing imported is news",
    "evidence": "news that waits for a tick: its item is in memory.jsonl",
    "journal": "a turn under way: its message is in unanswered.jsonl",
    "questions": "a button that waits for a tap, and soon expires",
    "drops": "which of the inbox folder's files have been read: they are in files/",
    "mail_copies": "a server's numbers for a mail: its folder and flags are in memory.jsonl",
    "source_cursors": "how far a source has been read",
    "latest_write": "the installation's clock",
}


async def test_every_table_is_exported_or_left_out_for_a_reason(rig, tmp_path):
    await open_sample(rig, THIS_RELEASE, tmp_path)
    ada, read = await rig.user(), set()

    def note_tables(connection, cursor, statement, *_):
        read.update(re.findall(r"(?:FROM|JOIN) (\w+)", statement))

    def watched_export(tx):
        event.listen(tx.connection(), "before_cursor_execute", note_tables)
        try:
            return export(tx, rig.app.documents, ada, tmp_path / "export")[0]
        finally:
            event.remove(tx.connection(), "before_cursor_execute", note_tables)

    manifest = await rig.db.read(watched_export)

    tables = set(await rig.db.read(lambda tx: Snapshot(tx).tables))
    exported = (read | {"users"}) - {"events"}  # The user is passed in. Events only name keys.
    assert tables - exported == LEFT_OUT.keys()
    assert {kind for kind, count in manifest.counts.items() if count} == {*KINDS, *FOR_READING}
    assert manifest.profile.allowed_sites == ["bees.example"]
    assert manifest.profile.disowned_addresses == ["shop@bees.example"]


async def test_an_export_holds_no_secret(rig, tmp_path):
    await open_sample(rig, THIS_RELEASE, tmp_path)
    await rig.db.read(export, rig.app.documents, await rig.user(), tmp_path / "export")
    exported = "".join(path.read_text() for path in tmp_path.glob("export/*.*"))
    columns = {table: ["digest"] for table in ("api_tokens", "sign_ins", "link_codes")}
    _, stored = contents(THIS_RELEASE / "tidings.db", columns | {"sources": ["sealed_settings"]})
    secrets = [secret for rows in stored.values() for (secret,) in rows]
    secrets += [Dovecot.password, (THIS_RELEASE / "secret.key").read_text().strip(), "is 4711"]
    assert [secret for secret in secrets if secret in exported] == []
