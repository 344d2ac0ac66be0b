"""`tidings demo`: an invented morning, played through the real product. Read `morning.py` first."""
