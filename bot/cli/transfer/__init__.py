"""Data coming in and going out: import, export, backup, restore, and erasing a user."""
