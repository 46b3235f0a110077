"""Conversations in, page-fault examples out."""
