"""The prompt as training wrote it, as a Jinja template and as a Go one.

A base model's own template will not do: Llama 3's adds a date, Qwen3's thinks, and SmolLM3's does both.
"""

import json
from dataclasses import asdict, dataclass
from string import Template

from jinja2 import Template as Jinja

from ...inference.chat_format import ChatFormat
from ...inference.served import stamp
from ...kernel import PagefaultError, Profile
from ...kernel.prompt import Message

JINJA_FILE = "chat_template.jinja"

_JINJA = """\
{#- @stamp -#}
{%- set state = namespace(first=true) -%}
{%- if messages[0].role == "system" -%}
    {{- @before_system + messages[0].content | trim + @after_system -}}
{%- else -%}
    {{- @without_system -}}
{%- endif -%}
{%- for message in messages -%}
    {%- if message.role == "assistant" -%}
        {%- if state.first -%}{{- @close_user -}}{%- endif -%}
        {{- @open_assistant + message.content | trim + @close_assistant -}}
        {%- set state.first = false -%}
    {%- elif message.role != "system" or not loop.first -%}
        {%- if not state.first -%}{{- @open_user -}}{%- endif -%}
        {{- message.content | trim + @close_user -}}
        {%- set state.first = false -%}
    {%- endif -%}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- @open_reply -}}{%- endif -%}
"""

_GO = """\
{{- /* @stamp */ -}}
{{- $first := true }}
{{- if .System }}{{ @before_system }}{{ .System }}{{ @after_system }}{{ else }}{{ @without_system }}{{ end }}
{{- range .Messages }}
    {{- if eq .Role "assistant" }}
        {{- if $first }}{{ @close_user }}{{ end }}
        {{- @open_assistant }}{{ .Content }}{{ @close_assistant }}
        {{- $first = false }}
    {{- else if ne .Role "system" }}
        {{- if not $first }}{{ @open_user }}{{ end }}
        {{- .Content }}{{ @close_user }}
        {{- $first = false }}
    {{- end }}
{{- end }}
{{- @open_reply }}"""


class _Blanks(Template):
    delimiter = "@"  # Go has its own use for the dollar sign.


@dataclass(frozen=True)
class TurnLayout:
    """The text around the messages, BOS included. The first user turn is opened by what comes before it."""

    before_system: str
    after_system: str
    without_system: str
    open_user: str
    close_user: str
    open_assistant: str
    close_assistant: str
    open_reply: str
    stamp: str  # A comment, from which pagefault learns how to speak to the model that a server runs.

    @property
    def jinja(self) -> str:
        return self._fill(_JINJA)

    @property
    def go(self) -> str:
        return self._fill(_GO)

    def _fill(self, template: str) -> str:
        literals = {name: json.dumps(text, ensure_ascii=False) for name, text in asdict(self).items()}
        return _Blanks(template).substitute(literals, stamp=self.stamp)


def read_layout(chat: ChatFormat, profile: Profile) -> TurnLayout:
    before_system, after_system, _ = chat.frames(("system", "user"), True)
    without_system, close_user = chat.frames(("user",), False)
    close_assistant = chat.frames(("user", "assistant"), False)[-1]
    _, to_assistant, to_user, to_reply = chat.frames(("user", "assistant", "user"), True)
    layout = TurnLayout(
        before_system=before_system,
        after_system=after_system,
        without_system=without_system,
        open_user=to_user.removeprefix(close_assistant),
        close_user=close_user,
        open_assistant=to_assistant.removeprefix(close_user),
        close_assistant=close_assistant,
        open_reply=to_reply.removeprefix(close_user),
        stamp=stamp(profile),
    )
    _check(layout, chat)
    return layout


def _check(layout: TurnLayout, chat: ChatFormat) -> None:
    """The layout was read off short conversations, so hold it to training's tokens on longer ones."""
    template = Jinja(layout.jinja)
    for exchanges in range(4):
        roles = ["system", *["user", "assistant"] * exchanges, "user"]
        messages = [Message(role=role, content=f"Turn {turn}.") for turn, role in enumerate(roles)]
        text = template.render(messages=messages, add_generation_prompt=True)
        if chat.tokenizer.encode(text, add_special_tokens=False) != chat.encode_prompt(messages):
            raise PagefaultError("The base's chat template cannot be exported: its turns are not all alike.")
