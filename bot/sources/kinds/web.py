"""A feed, and a single page that is watched for changes."""

from collections.abc import AsyncGenerator
from dataclasses import replace
from datetime import timedelta

from bot.sources.contract import Batch, Poll
from bot.sources.kinds.download import BODY, CONDITIONS, Download, read_if_changed, unconditional
from bot.sources.kinds.form import Form
from bot.sources.kinds.trouble import checked_for_items, was_checked
from bot.sources.readers.base import Origin
from bot.sources.readers.feeds import read_feed
from bot.sources.readers.pages import page_item
from bot.sources.reading import collect

OUTLINED = "outlined"
"""In a page's cursor once its text is stored as an outline. Release 0.1.0 stored it flat."""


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
            return checked_for_items(Batch(news, backlog, got.cursor, failures), len(items))

        return read_if_changed(poll if was_checked(poll) else unconditional(poll), read)


class Page:
    name = "page"
    source_kind = "page"
    every = timedelta(minutes=30)
    form = Form("Web page", "A web page", obeys_guard=True)

    def poll(self, poll: Poll) -> AsyncGenerator[Batch, None]:
        async def read(got: Download) -> Batch:
            arguments, size = (got.body, got.content_type, poll.source_id), len(got.body)
            page = await poll.parser.run(page_item, *arguments, size=size)
            if OUTLINED in poll.cursor:
                return Batch([page], cursor=got.cursor, settles=True)
            news = []
            if poll.cursor:
                # Flat is compared with flat. Then the outline quietly takes its place.
                flat = await poll.parser.run(page_item, *arguments, False, size=size)
                news = [flat] if flat.text else []
            return Batch(news, [page], {**got.cursor, OUTLINED: "yes"})

        if poll.cursor and OUTLINED not in poll.cursor:
            # Read it again even if it has not changed, so that its next change has a place.
            cursor = {key: it for key, it in poll.cursor.items() if key not in CONDITIONS}
            return read_if_changed(replace(poll, cursor={**cursor, BODY: ""}), read)
        return read_if_changed(poll, read)
