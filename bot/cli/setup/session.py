"""What the wizard's steps share."""

from collections.abc import Mapping
from dataclasses import dataclass

from bot.cli.setup.asking import Asker, Rejected, checked
from bot.cli.setup.places import Places
from bot.settings import Settings, values


@dataclass(frozen=True)
class Session:
    ask: Asker
    places: Places

    @property
    def settings(self) -> Settings:
        return self.places.settings()[0]

    def save(self, changes: Mapping[str, str | None]) -> None:
        """After every step, so that stopping loses no answer that has passed its check."""
        self.places.file.update(changes)
        overrides = self.places.overrides()
        for name, value in changes.items():
            if overrides.get(name, value) != value:
                source = self.places.source_of(name)
                self.ask.say(
                    f"Warning: {name} is also set in {source}, which wins. Remove it there."
                )

    def secret(self, question: str, *names: str, known: Mapping[str, str] | None = None) -> str:
        """Typed unseen, or else the first of `names` that is set. Empty if there is none."""
        known = self.places.overrides() if known is None else known
        name = next((name for name in names if name in known), None)
        if not self.ask.scripted:
            hint = f"Enter takes {name} from {self.places.source_of(name)}" if name else "hidden"
            answer = self.ask.secret(f"{question} ({hint})") or known.get(name or "", "")
        elif name:
            answer = known[name]
        else:
            try:
                answer = self.ask.secret(question)
            except EOFError:
                answer = ""
            if not answer:
                raise Rejected(f"Set {names[0]}, or give it on a line of standard input.")
        return answer and checked(names[0], values.secret, answer)
