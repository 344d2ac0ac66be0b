"""The Markdown prompts that lie beside the modules that use them."""

from functools import cache
from pathlib import Path


@cache
def prompt(module_file: str, name: str) -> str:
    return Path(module_file).with_name(f"{name}.md").read_text(encoding="utf-8").strip()
