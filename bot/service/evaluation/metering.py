"""The model's calls during an evaluation: paid for by a real user, counted, and remembered."""

import hashlib
import json
import math
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bot.agent.fallback import ModelOrFallback
from bot.agent.meter import Meter
from bot.agent.models.messages import AssistantMessage
from bot.agent.models.protocol import Request, Response, Usage
from bot.agent.work import Work
from bot.settings.models import ModelSpec


@dataclass
class Spent:
    """With what the remembered answers took when they were first given."""

    calls: int = 0
    remembered: int = 0
    seconds: float = 0
    tokens: int = 0
    usd: float = 0


class RememberingMeter:
    """Stands in for the scratch folder's meter. A run that starts again goes on where it was."""

    def __init__(self, meter: Meter, payer: Work, folder: Path | None) -> None:
        self.spent = Spent()
        self._meter, self._payer, self._folder = meter, payer, folder

    async def call(
        self, work: Work, purpose: str, model: ModelOrFallback, request: Request
    ) -> Response:
        asked = repr((replace(model.spec, key=None), request)).encode()
        file = self._folder and self._folder / f"{hashlib.sha256(asked).hexdigest()[:32]}.json"
        if file and file.exists():
            answer = json.loads(file.read_text())
            self.spent.remembered += 1
        else:
            answer = await self._ask(purpose, model, request)
            if file:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.with_suffix(".new").write_text(json.dumps(answer))
                file.with_suffix(".new").replace(file)
        self.spent.calls += 1
        for name in ("seconds", "tokens", "usd"):
            setattr(self.spent, name, getattr(self.spent, name) + answer[name])
        message = AssistantMessage(answer["text"])
        return Response(message, Usage(), answer["cut_off"], token_odds=answer["odds"])

    async def usd_left(self, work: Work, purpose: str, spec: ModelSpec, share: float) -> float:
        """A short budget stops a run. It must not have items cut, and so change the score."""
        return math.inf

    async def _ask(self, purpose: str, model: ModelOrFallback, request: Request) -> dict[str, Any]:
        # The budget for one turn is meant for one tick, and not for all of a run.
        work, began = Work(self._payer.user), time.monotonic()
        try:
            response = await self._meter.call(work, purpose, model, request)
        finally:
            self._payer.tally += work.tally
        return {
            "text": response.message.text or "".join(c.arguments for c in response.message.calls),
            "cut_off": response.cut_off,
            "odds": response.token_odds,
            "seconds": time.monotonic() - began,
            "tokens": work.tally.input_tokens + work.tally.output_tokens,
            "usd": work.tally.usd,
        }
