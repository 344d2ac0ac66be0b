"""The tables, each beside the functions that read and change it."""
