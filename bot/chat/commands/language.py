"""/language: the language of the bot's own words."""

from bot.chat.commands.invocation import Invocation
from bot.delivery.audience import speaking_in
from bot.text.i18n import ENGLISH, LANGUAGES, _, primary, spoken
from channels.messages import Button


def language(call: Invocation) -> None:
    if chosen := _named(call.argument):
        call.user.language, call.settled = chosen, True
        with speaking_in(call.chat, call.user):
            call.say(_confirmation())
        return
    question = _("My language is {language}. Which would you like?", language=LANGUAGES[spoken()])
    if call.argument:
        question = _("I do not have that language. Which of these would you like?")
    call.say(question, [Button(name, f"/language {code}") for code, name in LANGUAGES.items()])


def _named(words: str) -> str | None:
    """By its code or by its own name."""
    names = {name.casefold(): code for code, name in LANGUAGES.items()}
    return primary(words) if primary(words) in LANGUAGES else names.get(words.casefold())


def _confirmation() -> str:
    done = _("From now on my language is {language}.", language=LANGUAGES[spoken()])
    caveat = _("My own words are machine-translated, and commands are still typed in English.")
    return done if spoken() == ENGLISH else f"{done} {caveat}"
