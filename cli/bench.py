"""`pagefault bench`: every benchmark under one command."""

from typing import Annotated

from typer import Exit, Option, Typer

from . import bench_forming, bench_paging, bench_training, bench_turn
from .options import AsJson
from .terminal import counting, print_json

app = Typer(help="Benchmarks of paging, training, turns and the store.", no_args_is_help=True)
app.add_typer(bench_paging.app)
app.command()(bench_training.time_to_quality)
app.command()(bench_training.train)
app.command()(bench_training.personal)
app.command("8b")(bench_training.shape_8b)
app.command()(bench_training.prefill)
app.command()(bench_training.decoding)
app.command()(bench_turn.turn)
app.command()(bench_turn.chat)
app.command()(bench_turn.peers)
app.command()(bench_forming.forming)


@app.command()
def durability(
    kills: Annotated[int, Option(min=1, help="How many times.")] = 200, as_json: AsJson = False
) -> None:
    """Kill a writer again and again, then run four at once. It fails if a write is lost."""
    from ..benchmarks.durability import run

    with counting("Killing a writer", kills) as tick:
        results = run(kills, tick=tick)
    print_json(results)
    raise Exit(0 if results["ok"] else 1)
