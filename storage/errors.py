"""The database's errors. An outage is the one after which trying again later may help."""

from sqlalchemy.exc import IntegrityError, OperationalError, SQLAlchemyError

DatabaseError = SQLAlchemyError
Conflict = IntegrityError


class DatabaseOutage(OperationalError):
    """Locked, full or out of reach: unlike its other errors, no fault of what was being stored."""


def outage(cause: str) -> DatabaseOutage:
    return DatabaseOutage(None, None, Exception(cause))


def cause_of(error: DatabaseError) -> str:
    """The driver's own words, without the statement."""
    return str(getattr(error, "orig", None) or type(error).__name__).partition("\n")[0]
