"""How a chat service describes itself, once.

The settings, `tidings setup`, `tidings doctor` and the service are built from this. Every command
imports the descriptions, so each imports its SDK only inside the methods that need it.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar

from channels.protocol import Channel, Health
from channels.wording import Translator

KnownSince = Callable[[], Awaitable[Mapping[str, datetime]]]
"""Gives, by sender id, the moment after which that person's messages are wanted."""


@dataclass(frozen=True)
class ChatService(ABC):
    """The class describes a service, and an instance holds an installation's settings for it."""

    name: ClassVar[str]
    """The same as its `Channel.name`. It is also the flag of `tidings setup` that connects it."""

    title: ClassVar[str]
    sender_id_pattern: ClassVar[str]
    group_id_pattern: ClassVar[str | None] = None
    """Matches the id of a chat of several people, and never a sender's."""

    secret_settings: ClassVar[tuple[str, ...]]
    url_settings: ClassVar[tuple[str, ...]] = ()
    suggested: ClassVar[bool] = False
    """Whether the wizard connects it by default."""

    command_sign: ClassVar[str] = "/"
    command_hint: ClassVar[str] = ""
    """How to type a command, if the service keeps "/" for itself."""

    values: Mapping[str, str] = field(repr=False)
    """The settings that are set, by name."""

    public_url: str | None
    serves_http: bool

    @classmethod
    def is_group(cls, chat_id: str) -> bool:
        return bool(cls.group_id_pattern and re.fullmatch(cls.group_id_pattern, chat_id))

    @property
    @abstractmethod
    def tokens(self) -> Mapping[str, str]:
        """The settings that it cannot work without, each with the wizard's question for it."""

    @property
    def is_configured(self) -> bool:
        return any(name in self.values for name in self.tokens)

    @property
    def missing_tokens(self) -> list[str]:
        return [name for name in self.tokens if name not in self.values]

    @property
    def webhook_secret(self) -> str | None:
        """None unless the service is to deliver messages by calling Tidings over HTTP."""
        return None

    def settings_problem(self) -> str | None:
        """Why its settings cannot work together, in a line that starts with a setting's name."""
        return None

    @abstractmethod
    def instructions(self) -> list[str]:
        """The lines in which the wizard says where to get the tokens."""

    @abstractmethod
    async def check(self) -> Health:
        """Try the tokens without disturbing a running bot. If they work, the detail names it."""

    async def check_groups(self) -> Health | None:
        """Whether the bot hears all that is meant for it in groups. None if that is unknown."""
        return None

    async def how_to_pair(self) -> str | None:
        """Completes "To become the owner, ...", with {} for the code. None if that cannot work."""
        return f"send {{}} to the app in {self.title}"

    @abstractmethod
    def open(
        self, menu: Mapping[str, str], known: KnownSince, translate: Translator
    ) -> Channel[Any]:
        """Build the channel. `menu` has a description for each command that the app may offer."""
