"""OpenAI's embeddings API, with the daemon's own embedder."""

import asyncio
import base64
from functools import partial
from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from ..kernel.text.encoding import well_formed
from ..kernel.window import estimate_tokens
from ..runtime.settings import Name
from ..runtime.worker import Worker
from .errors import HttpError
from .openai_schema import MODEL_NAMES
from .openai_turns import require_model
from .requests import TheEngine

MAX_TEXTS, MAX_TEXT_CHARACTERS = 2048, 32_000
_AT_ONCE = 16  # Texts. A turn that arrives meanwhile waits for no more.

router = APIRouter(prefix="/v1", tags=["OpenAI-compatible"])


class Embedding(BaseModel):
    model: Name = Field(examples=list(MODEL_NAMES))
    input: str | list[str] | list[int] | list[list[int]] = Field(description="Token ids are refused.")
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: int | None = Field(default=None, description="Only the embedder's own.")


@router.post("/embeddings", response_description="OpenAI's list of embeddings.")
async def embed(request: Embedding, engine: TheEngine) -> dict[str, Any]:
    """Nothing is stored."""
    if request.model != engine.source.embedder:
        require_model(request.model)
    texts = _texts(request)
    rows: list[Any] = []
    for start in range(0, len(texts), _AT_ONCE):
        work = partial(Worker.embed, texts=texts[start : start + _AT_ONCE])
        rows.extend(await asyncio.wrap_future(engine.call(work)))
        if request.dimensions not in (None, size := len(rows[0])):
            problem = f"This embedder does not support `dimensions`: its vectors have {size}."
            raise HttpError(400, problem, "dimensions", "unsupported_parameter")
    packed = request.encoding_format == "base64"
    vectors = [
        base64.b64encode(row.astype("<f4").tobytes()).decode() if packed else row.tolist() for row in rows
    ]
    tokens = sum(map(estimate_tokens, texts))
    return {
        "object": "list",
        "model": request.model,
        "data": [{"object": "embedding", "index": at, "embedding": each} for at, each in enumerate(vectors)],
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }


def _texts(request: Embedding) -> list[str]:
    given = [request.input] if isinstance(request.input, str) else request.input
    texts = [well_formed(each) for each in given if isinstance(each, str)]
    if len(texts) != len(given):
        raise HttpError(400, "Send `input` as text: token ids belong to another model's tokenizer.", "input")
    if not 0 < len(texts) <= MAX_TEXTS or not all(0 < len(text) <= MAX_TEXT_CHARACTERS for text in texts):
        problem = f"`input` is 1 to {MAX_TEXTS:,} texts of 1 to {MAX_TEXT_CHARACTERS:,} characters."
        raise HttpError(400, problem, "input")
    return texts
