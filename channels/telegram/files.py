"""Files to and from Telegram."""

from telegram import Bot, InputFile
from telegram.error import BadRequest

from channels.files import TOO_LARGE, TRANSFER_SECONDS
from channels.messages import Chat, File
from channels.protocol import LARGEST_FILE, RESENT_MARK, FileUnavailable
from channels.telegram.wire import Wire, send_error, topic_of
from channels.wording import N_


class TelegramFiles:
    def __init__(self, bot: Bot, wire: Wire) -> None:
        self._bot = bot
        self._wire = wire

    async def fetch(self, file: File) -> bytes:
        try:
            found = await self._bot.get_file(file.id)
            if (found.file_size or 0) > LARGEST_FILE:
                raise FileUnavailable(TOO_LARGE)
            # The library's own download would read this machine's disk if the server named a path.
            if not (found.file_path or "").startswith(self._bot.base_file_url):
                raise FileUnavailable(N_("the Bot API server does not serve files in local mode"))
            return await self._wire.retrieve(str(found.file_path), read_timeout=TRANSFER_SECONDS)
        except FileUnavailable:
            raise
        except BadRequest as error:
            too_large = "too big" in error.message.lower()
            raise FileUnavailable(
                TOO_LARGE if too_large else N_("Telegram no longer has it")
            ) from None
        except Exception as error:
            raise send_error(error) from None

    async def send(self, chat: Chat, name: str, data: bytes, *, resent: bool = False) -> None:
        try:
            await self._bot.send_document(
                chat.id,
                InputFile(data, name),
                caption=RESENT_MARK if resent else None,
                message_thread_id=topic_of(chat),
                read_timeout=TRANSFER_SECONDS,
                write_timeout=TRANSFER_SECONDS,
            )
        except Exception as error:
            raise send_error(error) from None
