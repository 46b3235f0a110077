"""A local model as the kernel's loop sees it: messages in, a streamed reply out."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from operator import eq
from pathlib import Path
from typing import Self

import mlx.core as mx
import mlx.nn as nn
from mlx_lm.sample_utils import make_sampler

from ..kernel import Limits, Profile, Reply
from ..kernel.loop import Finish
from ..kernel.profile import check_threshold
from ..kernel.prompt import Message
from ..kernel.protocol import MARKERS
from .adapters import load_adapter, read_manifest
from .chat_format import ChatFormat
from .decoder import Decoder, greedy_together
from .drafts import look_up
from .loading import load_network
from .preset import choose_preset
from .profiles import with_caution
from .sampling import Sampling, until_stop

_TOPIC_TOKENS = 16
_LANE_TOKENS = 6_000
_Choose = Callable[[list[int], mx.array], int]


@dataclass(frozen=True)
class _Opening:
    prompt: list[int]
    begun: list[int]  # The prompt's end, if the reply goes on from a text that it was given.
    active_from: int
    probability: float  # Of a fault.
    tokens: list[int]  # The reply's first.
    limit: int
    faults: bool


@dataclass(frozen=True)
class LocalModel:
    """With a `threshold`, the marker's probability decides whether to fault."""

    name: str
    format: ChatFormat
    decoder: Decoder
    limits: Limits
    threshold: float | None = None
    max_tokens: int = 1024
    activated: bool = False  # The adapter acts only from the last user turn on.
    prompt_version: int = 1
    sampling: Sampling = field(default_factory=Sampling)
    drafts: bool = True  # Greedy decoding guesses ahead from the prompt. It checks each guess.
    scope: str | None = None
    lanes: list[Decoder] = field(default_factory=list, repr=False)  # Caches from `replies`, newest first.

    def __post_init__(self) -> None:
        check_threshold(self.threshold)

    @classmethod
    def open(
        cls, model: str | None = None, adapter: Path | str | None = None, *, bits: int | None = None
    ) -> Self:
        """An adapter brings its own base model, quantization and profile."""
        if adapter is None:
            preset = choose_preset(model=model)
            name, profile, activated = preset.model, preset.profile, False
            network, chat = load_network(name, bits or preset.bits), ChatFormat(name)
        else:
            manifest = read_manifest(Path(adapter))
            name, profile = model or manifest.base_model, manifest.profile
            manifest.check_base(name)
            network, activated = load_network(name, manifest.bits), manifest.method == "alora"
            load_adapter(network, Path(adapter), manifest)
            chat = ChatFormat(name, close_thinking=manifest.closes_thinking)
        return cls(name, chat, Decoder(network), profile.limits, activated=activated).using(profile)

    @property
    def profile(self) -> Profile:
        return Profile(self.prompt_version, self.limits, self.format.count_tokens, self.threshold, self.scope)

    def using(self, profile: Profile) -> Self:
        return replace(
            self,
            prompt_version=profile.prompt_version,
            limits=profile.limits,
            threshold=profile.threshold,
            scope=profile.scope,
        )

    def with_caution(self, caution: float) -> Self:
        return self.using(with_caution(self.profile, caution))

    def reply(self, messages: Sequence[Message]) -> Reply:
        """If the last message is the assistant's, the reply goes on from its text."""
        choose, cut = self._chooser(), False
        opening = self._open(messages, self.decoder, choose)
        prompt, active_from, limit = opening.prompt, opening.active_from, opening.limit

        def after(reply: list[int]) -> list[int]:
            if not self.sampling.is_greedy:
                return [choose(reply, self.decoder.logits(prompt + reply, active_from))]
            draft = look_up(prompt + reply)[: limit - len(reply) - 1] if self.drafts else []
            return self.decoder.greedy(prompt + reply, active_from, draft)

        def tokens() -> Iterator[int]:
            nonlocal cut
            reply: list[int] = []
            while len(reply) < limit:
                for token in after(reply) if reply else opening.tokens:
                    if token in self.format.stop_tokens:
                        return
                    reply.append(token)
                    yield token
            cut = True

        return self._written(opening, tokens(), lambda: cut)

    def replies(self, prompts: Sequence[Sequence[Message]]) -> list[Reply]:
        """What `reply` gives for each, greedily, with one pass over the weights for a token of all of them.

        Each prompt takes over the most similar cache of this call or a recent one, so a reload stays cheap.
        """
        lanes: list[Decoder] = []
        openings, choose = [], replace(self, sampling=Sampling())._chooser()
        for messages in prompts:
            tokens = self.format.encode_prompt(messages)
            lanes.append(max([self.decoder, *self.lanes, *lanes], key=lambda lane: lane.holds(tokens)).fork())
            openings.append(self._open(messages, lanes[-1], choose))
        # Older ones stay while there is room, because a batch's questions need not ask in step.
        newest_first = [*lanes, *self.lanes]
        held = accumulate(len(lane.tokens) for lane in newest_first)
        self.lanes[:] = newest_first[: max(len(lanes), sum(total <= _LANE_TOKENS for total in held))]
        starts, limits = [each.tokens for each in openings], [each.limit for each in openings]
        written = greedy_together(lanes, starts, limits, self.format.stop_tokens)
        return [
            self._written(opening, tokens, partial(eq, len(tokens), opening.limit))
            for opening, tokens in zip(openings, written, strict=True)
        ]

    def _open(self, messages: Sequence[Message], decoder: Decoder, choose: _Choose) -> _Opening:
        """Read the prompt, and decide between a fault and an answer."""
        begun: list[int] = []
        if messages[-1]["role"] == "assistant":
            messages, begun = messages[:-1], self.format.encode_text(messages[-1]["content"])
        prompt, marker = self.format.encode_prompt(messages) + begun, self.format.marker
        active_from = self.format.last_turn_start(messages) if self.activated else 0
        logits = decoder.logits(prompt, active_from)
        probability = float(mx.softmax(logits)[marker[0]])
        opened = partial(_Opening, prompt, begun, active_from, probability)
        if self.threshold is not None and probability >= self.threshold:
            return opened(marker, len(marker) + _TOPIC_TOKENS, faults=True)
        if self.threshold is not None or int(logits.argmax()) != marker[0]:
            logits = mx.where(mx.arange(logits.size) == marker[0], -mx.inf, logits)
        return opened([choose([], logits)], self.max_tokens, faults=False)

    def _written(self, opening: _Opening, tokens: Iterable[int], is_cut: Callable[[], bool]) -> Reply:
        def finish() -> Finish:
            return Finish("length" if is_cut() and not opening.faults else "stop")

        pieces = until_stop(self.format.stream(tokens, opening.begun), self.sampling.stop)
        return Reply(pieces, opening.probability, finish)

    def _chooser(self) -> _Choose:
        """From a reply so far and its logits, the next token. What may be a fault's line is never sampled."""
        sampler = make_sampler(self.sampling.temperature, self.sampling.top_p)
        seeds = random.Random(self.sampling.seed)

        def choose(reply: list[int], logits: mx.array) -> int:
            likeliest = int(logits.argmax())
            if self.sampling.is_greedy or _may_fault(self.format.decode([*reply, likeliest][:_TOPIC_TOKENS])):
                return likeliest
            mx.random.seed(seeds.getrandbits(63))  # Each time, because other work shares MLX's generator.
            return int(sampler(nn.log_softmax(logits)))

        return choose


def _may_fault(opening: str) -> bool:
    return bool(opening) and any(m.startswith(opening) or opening.startswith(m) for m in MARKERS)
