"""`pagefault bench train`, `8b` and `prefill`. Each prints JSON."""

from typing import Annotated

from typer import Option

from .options import AsJson, Locomo, ModelName, PresetName
from .prepare import announce_preset, load_locomo
from .terminal import print_json
from .train import make_settings


def train(
    locomo: Locomo = None,
    model: ModelName = None,
    preset: PresetName = None,
    windows: Annotated[int, Option(min=1, help="How many shared windows to time.")] = 2,
    minutes: Annotated[float, Option(min=0, help="Also train each for this long, and compare losses.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Our trainer against mlx_lm.lora, side by side."""
    from ..benchmarks.train import run

    chosen = announce_preset(preset, model)
    print_json(
        run(load_locomo(locomo), make_settings(chosen), chosen.window, windows=windows, minutes=minutes)
    )


def shape_8b(steps: Annotated[int, Option(min=1)] = 2, as_json: AsJson = False) -> None:
    """Train, save, load and generate at Llama 3.1 8B's shape, with random weights."""
    from ..benchmarks.shape_8b import run

    print_json(run(steps))


def prefill(
    model: ModelName = None, tokens: Annotated[int, Option(min=2)] = 640, as_json: AsJson = False
) -> None:
    """Tokens a second, reading and writing."""
    from ..benchmarks.prefill import run

    print_json(run(model, tokens))
