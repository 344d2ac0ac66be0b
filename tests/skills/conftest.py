from tests.setup.support import cli

__all__ = ["cli"]
