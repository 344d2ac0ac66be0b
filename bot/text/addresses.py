"""The address in a header such as `Ada Byron <ada@example.org>`."""

import re

# The last one, since a name may be made to look like an address.
ADDRESS = re.compile(r"(?:^|<)([^\s<>@]+@[^\s<>@]+)>?$")


def address_of(person: str) -> str:
    """In lower case. Empty if there is none."""
    found = ADDRESS.search(person.strip()[-320:])
    return found[1].lower() if found else ""


def name_of(person: str) -> str:
    """The address, if there is no name."""
    return person.rpartition("<")[0].strip(' "') or person.strip("<> ")
