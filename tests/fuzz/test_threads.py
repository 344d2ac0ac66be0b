"""Joining mails into threads, whatever their order and however little their headers say."""

from uuid import uuid4

from hypothesis import strategies as st

from bot.memory.ingest import lookup
from bot.sources.ingestion import Ingestion
from bot.sources.mail.threads import Thread
from storage.stores.mails import EMAIL
from tests.fuzz.support import for_any
from tests.sources.samples import read_one

MOST_MAILS = 7
NUMBERS = st.integers(0, MOST_MAILS - 1)
STYLES = st.sampled_from(["whole chain", "parent only", "last two"])


def mail(batch, number, chain, style, hour):
    """`chain` has the numbers of its ancestors, the oldest first."""
    named = {"whole chain": chain, "parent only": [], "last two": chain[-2:]}[style]
    ids = [f"<{one}.{batch}@example.org>" for one in (*named, *chain[-1:], number)]
    lines = [
        "From: Dana <dana@example.org>",
        f"Subject: {number}",
        f"Date: Tue, 1 Dec 2026 {hour:02}:00:00 +0000",
        f"Message-ID: {ids[-1]}",
        *([f"In-Reply-To: {ids[-2]}"] if chain else []),
        *([f"References: {' '.join(ids[:-2])}"] if named else []),
    ]
    return read_one("mail.eml", "\n".join([*lines, "", f"Mail {number} of {batch}."]))


async def threads_after(rig, arriving):
    """By each mail's number, the numbers of its thread in order."""
    await rig.say("/help")
    user = await rig.user()
    await Ingestion(rig.db, user).store(arriving, lambda _: False)

    def thread_of(tx, item):
        stored = lookup(tx, user.id, EMAIL, item.source_id, item.id)
        return [int(one.item.title) for one in Thread.around(tx, user.id, stored.id).messages]

    return {int(item.title): await rig.db.read(thread_of, item) for item in arriving}


@for_any(
    drawn=st.lists(st.tuples(NUMBERS, STYLES, NUMBERS), min_size=2, max_size=MOST_MAILS),
    random=st.randoms(),
    examples=60,
)
async def test_each_tree_is_one_thread_with_replies_after_their_parents(rig, drawn, random):
    batch, chains, arriving = uuid4().hex, [], []
    for number, (parent, style, hour) in enumerate(drawn):
        chains.append([*chains[parent], parent] if parent < number else [])
        arriving.append(mail(batch, number, chains[-1], style, hour))
    random.shuffle(arriving)
    roots = [[*chain, number][0] for number, chain in enumerate(chains)]
    for number, thread in (await threads_after(rig, arriving)).items():
        assert sorted(thread) == [one for one, root in enumerate(roots) if root == roots[number]]
        assert all(thread.index(one) < thread.index(number) for one in chains[number])


@for_any(
    drawn=st.lists(st.tuples(st.lists(NUMBERS, max_size=3), STYLES), min_size=1, max_size=5),
    examples=40,
)
async def test_headers_that_contradict_each_other_lose_no_mail(rig, drawn):
    batch = uuid4().hex
    arriving = [mail(batch, number, *headers, hour=9) for number, headers in enumerate(drawn)]
    for number, thread in (await threads_after(rig, arriving)).items():
        assert thread.count(number) == 1
