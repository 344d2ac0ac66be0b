import asyncio
from contextlib import suppress

import httpx

from channels.client_pool import ClientPool
from tests.fakes.server import LoopbackServer


class Nowhere(LoopbackServer):
    def routes(self):
        return []


async def test_a_client_is_used_again_unless_its_request_was_cancelled():
    spares, used = (
        ClientPool(lambda: httpx.AsyncClient(trust_env=False), httpx.AsyncClient.aclose),
        [],
    )

    async def get(url, then_hang=False):
        async with spares.one() as client:
            used.append(client)
            await client.get(url)
            if then_hang:
                asyncio.current_task().cancel()
                await asyncio.Event().wait()

    async with Nowhere() as server:
        await get(server.url)
        with suppress(asyncio.CancelledError):
            await asyncio.create_task(get(server.url, then_hang=True))
        await asyncio.gather(get(server.url), get(server.url))
        first, cancelled, *later = used
        assert first is cancelled and cancelled.is_closed
        assert len({cancelled, *later}) == 3 and not any(client.is_closed for client in later)
        await spares.close()
    assert all(client.is_closed for client in used)
