"""What the user gets of a turn's last answer."""

import re
from collections.abc import Sequence

from bot.agent.models.protocol import Response
from bot.agent.rounds import Round
from bot.conversation.closing import Ending
from bot.conversation.small_models import CLAIM
from bot.text.i18n import N_, _

NO_ANSWER = N_("The model gave no usable answer, so please try again or use another model.")
CUT_OFF = N_('That answer hit the length limit. Say "go on" for the rest.')
NOTHING_DONE = N_("I saved or set nothing just now. The commands in /help always work.")

OUR_CLOCK = re.compile(r"^\[Now: .*\]$", re.MULTILINE)
"""Small models copy it from the prompt."""


def ending_of(response: Response, rounds: Sequence[Round], *, doubted: bool) -> Ending:
    """`doubted` is for a model that makes things up, and has changed nothing in this turn."""
    reply = OUR_CLOCK.sub("", response.message.text).strip()
    if not reply:
        # Some models answer beside their last tool call. That text is in the history already.
        return Ending(notice=(rounds[-1].text.strip() if rounds else "") or _(NO_ANSWER))
    if doubted and CLAIM.search(reply):
        return Ending(reply, _(NOTHING_DONE))
    return Ending(reply, _(CUT_OFF) if response.cut_off else "")
