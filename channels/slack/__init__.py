"""Slack's direct messages and channels, by Socket Mode or a webhook."""
