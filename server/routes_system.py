"""Status, settings, models and the KV cache."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter
from fastapi.responses import FileResponse

from ..inference.adapters import read_manifest
from ..inference.registry import read_registry
from ..kernel import PagefaultError
from ..kernel.files import write_json
from .requests import TheEngine
from .resident import describe_model
from .routes_openai import MODEL_NAMES
from .settings import Name, Settings, settings_path
from .turns import Refused

REPORT = "eval/report.html"

router = APIRouter(prefix="/v1", tags=["Daemon"])


@router.get("/status")
def status(engine: TheEngine) -> dict[str, Any]:
    """`selected` is the model of the next turn, and `loaded` the one in memory."""
    state = {"version": version("pagefault"), "scope": engine.source.scope, **engine.status()}
    try:
        return state | {"selected": describe_model(engine.settings.model, engine.settings.adapter)}
    except PagefaultError as error:
        return state | {"selected": None, "problem": str(error)}


@router.get("/settings")
def get_settings(engine: TheEngine) -> Settings:
    return engine.settings


@router.put("/settings")
def put_settings(changes: Settings, engine: TheEngine) -> Settings:
    """Change the fields that are given. They hold from the next turn on, and across restarts."""
    given = changes.model_dump(exclude_unset=True)
    return engine.change(given, lambda settings: write_json(settings_path(), settings.model_dump()))


@router.get("/models")
def models(engine: TheEngine) -> dict[str, Any]:
    """`data` is the list that OpenAI's clients read. `choices` is what the settings can switch to."""
    data = [{"id": name, "object": "model", "created": 0, "owned_by": "pagefault"} for name in MODEL_NAMES]
    choices = {(each["model"], each["adapter"]): each for each in _choices(engine.settings)}
    return {"object": "list", "data": data, "choices": list(choices.values())}


@router.get("/models/report", response_class=FileResponse, responses={200: {"content": {"text/html": {}}}})
def report(adapter: Name, engine: TheEngine) -> FileResponse:
    """The evaluation report of an adapter among the choices."""
    if not any(each["adapter"] == adapter and each["report"] for each in _choices(engine.settings)):
        raise Refused(404, "That adapter has no report.")
    # Its scripts may run, but in a sandbox that gives them no way to this API or the network.
    policy = (
        "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'"
    )
    return FileResponse(
        Path(adapter, REPORT), headers={"content-security-policy": f"{policy}; img-src data:"}
    )


@router.post("/kv/{action}")
async def kv_cache(action: Literal["save", "restore", "clear"], engine: TheEngine) -> dict[str, int]:
    """`save` the cache now, load the model and `restore` it, or `clear` it from memory and disk."""
    settings = engine.settings
    if action == "save" and settings.privacy != "persistent":
        raise Refused(409, f"Nothing is written while the privacy mode is {settings.privacy}.")
    return {"tokens": await asyncio.wrap_future(engine.call(lambda worker: worker.kv(action, settings)))}


def _choices(settings: Settings) -> Iterator[dict[str, Any]]:
    """One that cannot work now, as for lack of a key, is left out."""
    names: list[tuple[str | None, str | None]] = [(settings.model, settings.adapter)]
    names += [(None, folder) for folder in read_registry().verdicts]
    names += [(model, "none") for model in (None, *settings.saved_models)]
    for model, adapter in names:
        with suppress(PagefaultError):
            choice = describe_model(model, adapter)
            yield choice | _measured(choice["adapter"])
            if choice["adapter"]:
                yield describe_model(choice["model"], "none") | _measured(None)


def _measured(adapter: str | None) -> dict[str, Any]:
    manifest = read_manifest(Path(adapter)) if adapter else None
    return {
        "threshold": manifest and manifest.fault_threshold,
        "leak_rate": manifest and manifest.validation.get("leak_rate"),
        "validation": manifest.validation if manifest else {},
        "report": bool(adapter and Path(adapter, REPORT).is_file()),
    }
