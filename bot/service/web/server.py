"""Serving HTTP inside our own event loop."""

import asyncio
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module

from bot.service.app import App
from bot.settings import SettingsError
from channels.protocol import Health


def listen_on(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0].lower()
        fix = "Set another host:port, or off."
        raise SettingsError(
            f"TIDINGS_HTTP: cannot listen on {host}:{port}: {cause}. {fix}"
        ) from None
    # asyncio sets this only on sockets of its own making. Without it, each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def serve(
    listener: socket.socket, app: App, health: Callable[[], Mapping[str, Health]]
) -> None:
    """Until cancelled. Connections queue on the socket while the slow imports are done."""
    # The web framework takes a tenth of our memory, but a webhook cannot wait for it to load.
    if not app.settings.has_webhooks:
        await _first_connection(listener)
    api = await asyncio.to_thread(import_module, "bot.service.web.api")
    import uvicorn

    class Server(uvicorn.Server):
        @contextmanager
        def capture_signals(self) -> Iterator[None]:
            yield  # The process decides what a signal stops, and in which order.

    config = uvicorn.Config(
        api.build(app, health),
        log_config=None,
        access_log=False,
        ws="none",
        timeout_graceful_shutdown=2,
    )
    server = Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.should_exit = True
        await serving


async def _first_connection(listener: socket.socket) -> None:
    """Wait for a connection, and leave it in the queue."""
    loop, called = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(listener, called.set)
    try:
        await called.wait()
    finally:
        loop.remove_reader(listener)
