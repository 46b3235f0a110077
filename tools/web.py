"""Web search through Brave's API."""

import html
import json
import re
import time
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from ..kernel import Handler, PagefaultError

KEY_NAME = "BRAVE_API_KEY"
BRAVE_URL = "https://api.search.brave.com/res/v1/web/search"

_RESULTS = 4
_MAX_BYTES = 2**21
_LONGEST_WAIT = 3  # Seconds. The limit by the second is worth waiting for, and the monthly one is not.


@dataclass(frozen=True)
class WebSearch:
    key: str = field(repr=False)
    url: str = BRAVE_URL
    timeout: float = 15.0

    @property
    def handler(self) -> Handler:
        usage = "For news and other facts from the web, reply WEB_NEEDED: <query>"
        return Handler("WEB_NEEDED", usage, self.search)

    def search(self, query: str) -> str:
        query = " ".join(query.split()[:50])[:400]  # Brave's limits.
        try:
            results = (self._get(query, retry=True).get("web") or {}).get("results") or []
            lines = [
                f"{_plain(r['title'])} ({r['url']}): {_plain(r.get('description') or '')}" for r in results
            ]
        except OSError as error:
            raise PagefaultError(f"Brave Search did not answer: {getattr(error, 'reason', error)}.") from None
        except (AttributeError, KeyError, TypeError, ValueError):
            raise PagefaultError("Brave Search sent a reply that cannot be read.") from None
        return "\n".join(lines[:_RESULTS]) or "No results."

    def _get(self, query: str, *, retry: bool) -> Any:
        request = Request(f"{self.url}?{urlencode({'q': query, 'count': _RESULTS})}")
        request.add_header("Accept", "application/json")
        request.add_unredirected_header("X-Subscription-Token", self.key)
        try:
            with urlopen(request, timeout=self.timeout) as response:
                return json.loads(response.read(_MAX_BYTES))
        except HTTPError as error:
            with error:
                refused = error.code in (401, 403) or b"SUBSCRIPTION_TOKEN_INVALID" in error.read(_MAX_BYTES)
            if error.code == 429 and retry and (wait := _wait(error)) <= _LONGEST_WAIT:
                time.sleep(wait)
                return self._get(query, retry=False)
            if refused:
                raise PagefaultError(f"Brave Search refused the key in {KEY_NAME}.") from None
            cause = "its rate limit is used up" if error.code == 429 else f"HTTP {error.code}"
            raise PagefaultError(f"Brave Search failed: {cause}.") from None


def _wait(error: HTTPError) -> int:
    """These headers list one number for each limit. A limit of 0 is no limit, though none of it is left."""
    limits, left, resets = (
        [int(number) for number in re.findall(r"\d{1,12}", error.headers.get(f"X-RateLimit-{name}", ""))]
        for name in ("Limit", "Remaining", "Reset")
    )
    windows = zip(chain(limits, repeat(1)), left, resets, strict=False)
    return max((reset for limit, count, reset in windows if limit and not count), default=1)


def _plain(text: str) -> str:
    return " ".join(html.unescape(re.sub("</?strong>", "", text)).split())
