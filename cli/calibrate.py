"""`pagefault calibrate`: an adapter's fault threshold, from its validation conversations."""

from .job_output import reporting
from .options import DEFAULT_EMBEDDER, AdapterFolder, AsJson, Embedder, Limit, Locomo, unless_none
from .terminal import note, print_json


def calibrate(
    adapter: AdapterFolder,
    locomo: Locomo = None,
    limit: Limit = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Set an adapter's fault threshold on its validation conversations."""
    from ..inference.adapters import read_manifest
    from ..inference.preset import choose_preset
    from ..inference.registry import offer
    from ..jobs.calibrate import calibrate
    from ..jobs.prepare import load_locomo

    manifest = read_manifest(adapter)
    conversations = load_locomo(locomo) if manifest.saw_real_data else []
    limit = limit or choose_preset(model=manifest.base_model).calibration_questions
    with reporting() as report:
        validation = calibrate(adapter, conversations, limit, unless_none(embedder), report)
    note(f"{adapter} is {offer(adapter)}.")
    if as_json:
        print_json(validation)
