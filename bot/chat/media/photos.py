"""Making a picture fit to show a model."""

from io import BytesIO

from bot.sources.unreadable import Unreadable
from bot.text.i18n import N_

LONGEST_SIDE = 1280
MOST_PIXELS = 64_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "GIF")


def as_jpeg(data: bytes) -> bytes:
    """Upright, small, and without metadata such as where it was taken."""
    from PIL import Image, ImageOps

    try:
        with Image.open(BytesIO(data), formats=FORMATS) as opened:
            opened.draft(None, (LONGEST_SIDE, LONGEST_SIDE))
            if opened.width * opened.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            picture: Image.Image = opened
            if opened.mode not in ("RGB", "L"):
                # Smoothing these takes a copy, and each copy of the largest takes 256 MB.
                if opened.width * opened.height > MOST_PIXELS // 4:
                    picture.thumbnail((2 * LONGEST_SIDE,) * 2, Image.Resampling.NEAREST, None)
                picture = picture.convert("RGBA")
            picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
            picture = ImageOps.exif_transpose(picture).convert("RGBA")
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise Unreadable(
            N_("it has more than {most} million pixels", most=MOST_PIXELS // 10**6)
        ) from None
    except MemoryError:
        raise
    except Exception:
        raise Unreadable(N_("it is damaged, or not a JPEG, PNG, WebP or GIF")) from None
    # Dark lines on a clear ground would vanish into JPEG's black.
    page = Image.new("RGB", picture.size, "white")
    page.paste(picture, mask=picture)
    page.save(written := BytesIO(), "JPEG", quality=85)
    return written.getvalue()
