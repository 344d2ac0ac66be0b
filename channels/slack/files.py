"""Files to and from Slack."""

import io

import aiohttp
from slack_sdk.errors import SlackApiError
from yarl import URL

from channels.files import TRANSFER_SECONDS, read_capped
from channels.messages import Chat, File
from channels.protocol import RESENT_MARK, FileUnavailable, MaybeSent, Refused, SendError
from channels.slack.api import Api, TokenFault, failure
from channels.wording import N_

_HOSTS = ("files.slack.com", "files-origin.slack.com", "files.slack-gov.com")
_MOST_REDIRECTS = 3
_TIMEOUT = aiohttp.ClientTimeout(total=TRANSFER_SECONDS, connect=10)
_NO_ACCESS = N_("Slack withholds it, so check that the app has the scope files:read")


def is_slacks(url: URL, api_url: str) -> bool:
    """Whether it may be given the bot's token. A file that lives elsewhere has any URL at all."""
    if url.scheme == "https" and url.host in _HOSTS and url.port == 443:
        return True
    api = URL(api_url)
    return (url.scheme, url.host, url.port) == (api.scheme, api.host, api.port)


class SlackFiles:
    def __init__(self, api: Api) -> None:
        self._api = api

    async def fetch(self, file: File) -> bytes:
        try:
            return await self._download(file)
        except FileUnavailable:
            raise
        except Exception as error:
            raise failure(error) from None

    async def send(self, chat: Chat, name: str, data: bytes, *, resent: bool = False) -> None:
        try:
            channel = await self._api.conversation(chat.id)
            file_id = await self._upload(name, data)
        except Exception as error:
            fault = _upload_failure(error)
            # Nobody sees a file until it is completed, so this one certainly did not arrive.
            raise SendError(str(fault)) if isinstance(fault, MaybeSent) else fault from None
        try:
            await self._api.client.files_completeUploadExternal(
                files=[{"id": file_id, "title": name}],
                channel_id=channel,
                thread_ts=chat.thread,
                initial_comment=RESENT_MARK if resent else None,
            )
        except Exception as error:
            raise _upload_failure(error) from None

    async def _download(self, file: File) -> bytes:
        client, url = self._api.client, URL(file.id)
        if not is_slacks(url, client.base_url):
            raise FileUnavailable(N_("it is not stored in Slack, so upload the file itself"))
        headers = {"Authorization": f"Bearer {client.token}"}
        for _ in range(_MOST_REDIRECTS):
            async with self._api.session.get(
                url, headers=headers, allow_redirects=False, timeout=_TIMEOUT
            ) as answer:
                if "Location" not in answer.headers:
                    return await _content(answer, file)
                url = url.join(URL(answer.headers["Location"]))
            if not is_slacks(url, client.base_url):
                break  # To the workspace's sign-in page.
        raise FileUnavailable(_NO_ACCESS)

    async def _upload(self, name: str, data: bytes) -> str:
        slot = await self._api.client.files_getUploadURLExternal(filename=name, length=len(data))
        # The address is its own authority, and needs no token.
        async with self._api.session.post(
            slot["upload_url"], data=io.BytesIO(data), timeout=_TIMEOUT, raise_for_status=True
        ):
            return str(slot["file_id"])


async def _content(answer: aiohttp.ClientResponse, file: File) -> bytes:
    if answer.status == 429 or answer.status >= 500:
        raise SendError(f"Slack answers with an error ({answer.status})")
    if answer.status in (404, 410):
        raise FileUnavailable(N_("Slack no longer has it"))
    if answer.status != 200:
        raise FileUnavailable(_NO_ACCESS)
    data = await read_capped(answer.content.iter_any())
    # A token without the scope gets the sign-in page, with a 200. The file may be a page too.
    if answer.content_type == "text/html" and len(data) != file.size:
        raise FileUnavailable(_NO_ACCESS)
    return data


def _upload_failure(error: Exception) -> SendError:
    """What Slack will go on refusing must not hold up the messages behind the file."""
    fault = failure(error)
    if isinstance(fault, TokenFault):
        return Refused("the Slack app needs the scope files:write")
    if isinstance(error, SlackApiError) and type(fault) is SendError:
        return Refused("Slack refused the file") if error.response.status_code < 500 else fault
    return fault
