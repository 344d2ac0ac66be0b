"""Parsing untrusted input in child processes that are limited in time and memory."""
