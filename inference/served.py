"""An export's chat template is stamped with its profile, so a server that runs it can tell us that."""

import json
import re
from dataclasses import asdict, dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from ..kernel import Profile
from ..kernel.files import parse_json
from ..kernel.validation import validate
from .remote import RemoteModel

_LABEL = "pagefault profile: "
_PATIENCE = 3.0  # Seconds.


def stamp(profile: Profile) -> str:
    """One line that is safe inside a comment of Jinja's or Go's, and inside a Modelfile."""
    fields = {name: asdict(profile)[name] for name in ("prompt_version", "limits", "scope")}
    return _LABEL + quote(json.dumps(fields, separators=(",", ":")), safe='{}":,')


def read_stamp(template: object, where: str) -> Profile | None:
    found = re.search(rf"{_LABEL}(\S+)", template) if isinstance(template, str) else None
    return validate(Profile, parse_json(unquote(found[1]), where), where) if found else None


@dataclass(frozen=True)
class ServedModel(RemoteModel):
    """A remote model that may be one of our exports."""

    stamps: list[Profile | None] = field(default_factory=list)  # The server's answer, shared by copies.

    @property
    def profile(self) -> Profile:
        if not self.stamps and self.endpoint.kind == "compatible":
            self._ask()
        return next(filter(None, self.stamps), super().profile)

    def _ask(self) -> None:
        """A server that is down or still loading is asked again next time. The reply will report it."""
        import openai

        client = self.client.with_options(max_retries=0, timeout=min(self.endpoint.timeout, _PATIENCE))
        root = self.endpoint.url.rstrip("/").removesuffix("/v1")

        def answer(method: Any, path: str, **request: Any) -> dict[str, Any]:
            try:
                body = method(f"{root}/{path}", cast_to=object, **request)
            except openai.APIStatusError as error:
                if error.status_code == 503:
                    raise
                return {}
            except ValueError:
                return {}
            return body if isinstance(body, dict) else {}

        model = {"model": self.endpoint.model}
        try:
            template = answer(client.get, "props", options={"params": model}).get(
                "chat_template"
            )  # llama.cpp
            if not template and answer(client.get, "api/version"):  # Ollama
                template = answer(client.post, "api/show", body=model).get("template")
        except openai.APIError:
            return
        self.stamps.append(read_stamp(template, f"The profile in the template of {self.name}"))
