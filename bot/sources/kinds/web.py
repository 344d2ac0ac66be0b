"""A feed, and a single page that is watched for changes."""

from collections.abc import AsyncGenerator
from datetime import timedelta

from bot.sources.contract import Batch, Poll
from bot.sources.kinds.download import Download, read_if_changed
from bot.sources.kinds.form import Form
from bot.sources.readers.base import Origin
from bot.sources.readers.documents import page_item
from bot.sources.readers.feeds import read_feed
from bot.sources.reading import collect


class Feed:
    name = "feed"
    source_kind = "feed"
    every = timedelta(minutes=15)
    form = Form("Feed (RSS, Atom or JSON)", "An RSS or Atom feed", obeys_guard=True)

    def poll(self, poll: Poll) -> AsyncGenerator[Batch, None]:
        async def read(got: Download) -> Batch:
            arguments = got.body, Origin("the feed", poll.source_id), got.content_type
            entries = poll.parser.stream(read_feed, *arguments, size=len(got.body))
            items, failures = await collect(entries)
            news, backlog = (items, []) if poll.cursor else ([], items)
            return Batch(news, backlog, got.cursor, failures)

        return read_if_changed(poll, read)


class Page:
    name = "page"
    source_kind = "page"
    every = timedelta(minutes=30)
    form = Form("Web page", "A web page", obeys_guard=True)

    def poll(self, poll: Poll) -> AsyncGenerator[Batch, None]:
        async def read(got: Download) -> Batch:
            arguments = got.body, got.content_type, poll.source_id
            items = [await poll.parser.run(page_item, *arguments, size=len(got.body))]
            news, backlog = (items, []) if poll.cursor else ([], items)
            return Batch(news, backlog, got.cursor, settles=True)

        return read_if_changed(poll, read)
