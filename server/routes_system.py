"""Status, settings, models and the KV cache."""

import asyncio
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter
from fastapi.responses import FileResponse

from ..kernel import PagefaultError
from ..kernel.files import write_json
from ..runtime.models import REPORT, check_model, describe_model, list_models
from ..runtime.settings import Name, Settings, Strict, settings_path
from ..runtime.users import users_of
from . import bodies
from .bodies import returns
from .errors import HttpError
from .openai_schema import MODEL_NAMES
from .openai_turns import require_model
from .requests import InScope, TheEngine
from .routes_training import personal_in_use

router = APIRouter(prefix="/v1", tags=["Daemon"])


class ModelToCheck(Strict):
    model: Name


@router.get("/status", responses=returns(bodies.Status))
def status(context: InScope) -> dict[str, Any]:
    """`selected` is the model of the next turn, and `loaded` the one in memory."""
    engine = context.engine
    state = {"version": version("pagefault"), "scope": engine.source.scope, **engine.status()}
    state["personal"] = personal_in_use(context)
    try:
        return state | {"selected": describe_model(engine.settings.model, engine.settings.adapter)}
    except PagefaultError as error:
        return state | {"selected": None, "problem": str(error)}


@router.get("/users", responses=returns(bodies.Users))
def users(context: InScope) -> dict[str, list[str]]:
    """The names that front ends have given, of the users who have a memory of their own."""
    with context.store() as store:
        return {"users": users_of(store)}


@router.get("/settings")
def get_settings(engine: TheEngine) -> Settings:
    return engine.settings


@router.put("/settings")
def put_settings(changes: Settings, engine: TheEngine) -> Settings:
    """Change the fields that are given. They hold from the next turn on, and across restarts."""
    given = changes.model_dump(exclude_unset=True)
    return engine.change(given, lambda settings: write_json(settings_path(), settings.model_dump()))


@router.get("/models", responses=returns(bodies.Models))
def models(engine: TheEngine) -> dict[str, Any]:
    """`data` is the list that OpenAI's clients read. `choices` is what the settings can switch to."""
    data = list(map(get_model, MODEL_NAMES))
    choices = {(each["model"], each["adapter"]): each for each in list_models(engine.settings)}
    return {"object": "list", "data": data, "choices": list(choices.values())}


@router.post("/models/check", responses=returns(bodies.Checked))
async def check(which: ModelToCheck, engine: TheEngine) -> dict[str, str]:
    """Fail unless the model is there. A remote one is sent a greeting, and no weights are downloaded."""
    await asyncio.wrap_future(engine.call(lambda _: check_model(which.model)))
    return {"model": which.model}


@router.get(
    "/models/report",
    response_class=FileResponse,
    responses={200: {"description": "A page.", "content": {"text/html": {}}}},
)
def report(adapter: Name, engine: TheEngine) -> FileResponse:
    """The evaluation report of an adapter among the choices."""
    if not any(each["adapter"] == adapter and each["report"] for each in list_models(engine.settings)):
        raise HttpError(404, "That adapter has no report.")
    # Its scripts may run, but in a sandbox that gives them no way to this API or the network.
    policy = (
        "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'"
    )
    return FileResponse(
        Path(adapter, REPORT), headers={"content-security-policy": f"{policy}; img-src data:"}
    )


@router.get("/models/{id:path}", responses=returns(bodies.ModelName))
def get_model(id: str) -> dict[str, Any]:
    require_model(id)
    return {"id": id, "object": "model", "created": 0, "owned_by": "pagefault"}


@router.post("/kv/{action}", responses=returns(bodies.Cached))
async def kv_cache(action: Literal["save", "restore", "clear"], engine: TheEngine) -> dict[str, int]:
    """`save` the cache now, load the model and `restore` it, or `clear` it from memory and disk."""
    settings = engine.settings
    if action == "save" and settings.privacy != "persistent":
        raise HttpError(409, f"Nothing is written while the privacy mode is {settings.privacy}.")
    return {"tokens": await asyncio.wrap_future(engine.call(lambda worker: worker.kv(action, settings)))}
