"""The memory tree: sources hold items, items hold chunks, and the rest hangs off chunks."""

import storage.stores.users  # noqa: F401  Every table here has a foreign key to theirs.
