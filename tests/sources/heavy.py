"""Small files that cost their reader far more than their size. The benchmarks use them too."""

import io
import zipfile


def endless_calendar():
    """Every quarter of an hour since 1601."""
    lines = [
        *("BEGIN:VCALENDAR", "BEGIN:VEVENT", "UID:tick", "SUMMARY:Tick"),
        *("DTSTART:16010101T000000Z", "RRULE:FREQ=HOURLY;BYMINUTE=0,15,30,45"),
        *("END:VEVENT", "END:VCALENDAR", ""),
    ]
    return "\r\n".join(lines).encode()


def empty_paragraphs():
    """A .docx that unpacks to just under the limit, and whose tree takes over a gigabyte."""
    import docx

    docx.Document().save(blank := io.BytesIO())
    data = io.BytesIO()
    with zipfile.ZipFile(blank) as parts, zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as out:
        for name in parts.namelist():
            body = b"<w:body>" + b"<w:p/>" * 8_000_000
            out.writestr(name, parts.read(name).replace(b"<w:body>", body))
    return data.getvalue()


def drawings():
    """A PDF whose 300 pages all show a label and the same 20,000 lines."""
    from pypdf import PdfWriter
    from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

    def named(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer, lines, data = PdfWriter(), DecodedStreamObject(), io.BytesIO()
    lines.set_data(b"BT /F1 9 Tf (Plan) Tj ET\n" + b"0 0 m 9 9 l S\n" * 20_000)
    shared = writer._add_object(lines.flate_encode())
    font = named(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    resources = writer._add_object(named(Font=named(F1=font)))
    for _ in range(300):
        writer.add_blank_page(10, 10).update(named(Contents=shared, Resources=resources))
    writer.write(data)
    return data.getvalue()


HEAVY = {"endless.ics": endless_calendar, "empty.docx": empty_paragraphs, "drawings.pdf": drawings}
