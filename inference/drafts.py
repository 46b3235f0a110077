"""Guessing a reply's next tokens by looking them up in the prompt, because answers quote memories."""

_SHORTEST_MATCH = 3
_LONGEST_DRAFT = 7  # With the token before it, the most that Metal's decoding kernel takes.


def look_up(tokens: list[int]) -> list[int]:
    """What followed the longest earlier match of the last few tokens. A longer match earns a longer draft."""
    matched, start = _SHORTEST_MATCH - 1, None
    for end in range(1, len(tokens)):  # Of equal matches the first wins: memories come before the question.
        length = 0
        while length < min(end, _LONGEST_DRAFT) and tokens[end - 1 - length] == tokens[-1 - length]:
            length += 1
        if length > matched:
            matched, start = length, end
    return [] if start is None else tokens[start : start + matched]
