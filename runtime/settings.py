"""What the user can change between turns."""

from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from ..kernel.files import home, read_json
from ..kernel.validation import validate

Privacy = Literal["persistent", "paused", "incognito"]  # From the most open to the least.
Name = Annotated[str, Field(min_length=1, max_length=500, pattern=r"^[^\x00-\x1f]+$")]
HandlerName = Literal["calc", "web", "tools"]
Caution = Annotated[float, Field(ge=-20, le=20)]
MaxTokens = Annotated[int, Field(ge=1, le=100_000)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Settings(Strict):
    model: Name | None = Field(
        default=None, description="Local or remote. Null: the adapter's, or this machine's."
    )
    adapter: Name | None = Field(default=None, description="A folder, or 'none'. Null: the default adapter.")
    threshold: float | None = Field(
        default=None, ge=0, le=1, description="Null: the adapter's own fault threshold."
    )
    privacy: Privacy = "persistent"
    max_tokens: MaxTokens = 1024
    handlers: list[HandlerName] = Field(default=[], max_length=3, description="Faults beyond memory.")
    forming: bool = Field(default=True, description="Form details and summaries between turns.")
    idle_minutes: float = Field(
        default=15, ge=0, le=10_080, description="Unload the model after this. 0: never."
    )
    saved_models: list[Name] = Field(default=[], max_length=20, description="Offered by the model switcher.")
    saved_adapters: dict[Name, Name] = Field(
        default={}, max_length=20, description="Offered too: each folder, and the model that runs it."
    )
    owners: list[Name] = Field(
        default=[], max_length=100, description="A front end's users who get the daemon's own scope."
    )
    history_tokens: int | None = Field(
        default=None,
        ge=0,
        le=1_000_000,
        description="For a client's history. Null: 16,000, or for a local model as many as its window.",
    )


def settings_path() -> Path:
    return home() / "settings.json"


def read_settings() -> Settings:
    """A damaged file stops the daemon: the defaults could store what the user meant to keep private."""
    path = settings_path()
    return validate(Settings, read_json(path), path) if path.exists() else Settings()


def strictest(*modes: Privacy) -> Privacy:
    return max(modes, key=get_args(Privacy).index)
