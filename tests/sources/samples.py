"""Small inputs, and looks at what became of them."""

import io
import zipfile

from sqlmodel import select

from bot.sources import readers
from bot.sources.readers.base import Origin, sorted_out
from storage.stores import outbox
from storage.stores.memory import items
from tests.support import evidence_of, items_of


def read(name, data):
    """Gives the items and the failures."""
    data = data.encode() if isinstance(data, str) else data
    return sorted_out(readers.read(data, Origin(name, "test")))


def read_one(name, data):
    [item], failures = read(name, data)
    assert not failures
    return item


def refusal(name, data):
    found, [failure] = read(name, data)
    assert not found
    return failure.cause


def event(uid="e1", title="Dentist", start="DTSTART:20261208T100000Z", *more):
    lines = [f"UID:{uid}", f"SUMMARY:{title}", start, *more]
    return "\r\n".join(["BEGIN:VEVENT", *lines, "END:VEVENT"])


def calendar(*events):
    return "\r\n".join(["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:test", *events, "END:VCALENDAR"])


def pdf(text):
    from pypdf import PdfWriter
    from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

    def named(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer, drawing, data = PdfWriter(), DecodedStreamObject(), io.BytesIO()
    page = writer.add_blank_page(300, 300)
    font = named(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    page[NameObject("/Resources")] = named(Font=named(F1=font))
    drawing.set_data(f"BT /F1 12 Tf 20 20 Td ({text}) Tj ET".encode())
    page.replace_contents(drawing)
    writer.write(data)
    return data.getvalue()


def zip_bomb():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/document.xml", bytes(51 * 2**20))
    return data.getvalue()


class Observer:
    def __init__(self, db, user):
        self._db, self._user = db, user

    async def memory(self):
        """Each item's text, by its id."""
        return await self._db.read(
            lambda tx: {one.ref: text for one, text in items.with_texts(tx, self._user.id)}
        )

    async def items(self):
        return await self._db.read(items_of, self._user.id)

    async def news(self):
        return [row.text for row in await self._db.read(evidence_of, self._user.id)]

    async def chat(self):
        return await self._db.read(lambda tx: tx.exec(select(outbox.OutboxRow.text)).all())
