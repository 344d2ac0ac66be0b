"""Which addresses a URL from outside may lead to."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from bot.text.i18n import N_

Address = IPv4Address | IPv6Address
Resolver = Callable[[str, int], Awaitable[Sequence[str]]]

GLOBAL_UNICAST = ip_network("2000::/3")
NAT64 = ip_network("64:ff9b::/96")
ALSO_PRIVATE = (  # Some or all versions of Python call these global.
    ip_network("168.63.129.16/32"),  # Azure's host agent.
    ip_network("192.0.0.0/24"),
    ip_network("192.88.99.0/24"),
    ip_network("2001::/23"),
    ip_network("3fff::/20"),
)
NOT_PUBLIC = N_("The address is not public, and its host is not listed in TIDINGS_FETCH_ALLOW.")


class Refused(Exception):
    """The host has an address that is not public, and the owner has not listed it."""


async def system_resolver(host: str, port: int) -> list[str]:
    answers = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in answers]


@dataclass(frozen=True)
class Guard:
    allowed_hosts: frozenset[str] = frozenset()
    """Each is `host` or `host:port`, and is matched by the name in the URL."""

    resolve: Resolver = system_resolver

    async def check(self, host: str, port: int) -> list[str]:
        """The addresses to connect to. Looking the name up again could give different ones.

        Raises `Refused`, or `socket.gaierror` for a name that has no address.
        """
        if literal := _literal(host):
            addresses = [literal]
        else:
            addresses = [ip_address(answer) for answer in await self.resolve(host, port)]
        if not addresses:
            raise socket.gaierror
        if not self._listed(host, port) and not all(map(is_public, addresses)):
            raise Refused
        # IPv4 first: where it is missing it fails at once, while a broken IPv6 route hangs.
        addresses.sort(key=lambda address: address.version)
        return list(dict.fromkeys(map(str, addresses)))

    def _listed(self, host: str, port: int) -> bool:
        name = host.lower().removesuffix(".")
        bracketed = f"[{name}]" if ":" in name else name
        return not self.allowed_hosts.isdisjoint((name, bracketed, f"{bracketed}:{port}"))


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if address in NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if wrapped := address.ipv4_mapped or address.sixtofour:
            return is_public(wrapped)
        if address not in GLOBAL_UNICAST:
            return False
    special = address.is_multicast or any(address in network for network in ALSO_PRIVATE)
    return address.is_global and not special


def _literal(host: str) -> Address | None:
    with suppress(ValueError):
        return ip_address(host)
    with suppress(OSError, ValueError):  # The older spellings: 127.1, 0x7f000001, 2130706433.
        return IPv4Address(socket.inet_aton(host.removesuffix(".")))
    return None
