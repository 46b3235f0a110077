"""Seeded first-person chats."""
