"""Telegram's private chats and groups, by long polling or a webhook."""
