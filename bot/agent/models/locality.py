"""Whether what a model is sent stays on the owner's own machines."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from bot.agent.models.prices import is_free
from bot.settings.models import ModelSpec

LOCAL_ENDINGS = (".local", ".lan", ".internal", ".home.arpa", ".localhost", ".ts.net")


def is_local(spec: ModelSpec) -> bool:
    """A price, or one of Ollama's cloud models, shows that a local server only passes calls on."""
    is_priced = spec.price is not None and not is_free(spec)
    if spec.provider not in ("ollama", "compat") or is_priced or spec.name.endswith("cloud"):
        return False
    host = urlsplit(spec.url or "").hostname or "localhost"
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(LOCAL_ENDINGS)


def keeps_mail_as_private(first: ModelSpec, second: ModelSpec) -> bool:
    """A free model at a public address may be the owner's own, so it is protected too."""
    return is_local(second) or not (is_local(first) or is_free(first))
