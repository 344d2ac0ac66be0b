"""The error by which callers know that trying again later may help."""

from sqlalchemy.exc import OperationalError


class DatabaseOutage(OperationalError):
    """Locked, full or out of reach: unlike its other errors, no fault of what was being stored."""
