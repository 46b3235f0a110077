from pagefault.benchmarks.tables import Table
from pagefault.cli.bench_output import show_tables


def test_no_figure_of_a_wide_table_is_cut_short(capsys):
    columns = [f"conversations in {number}" for number in range(12)]
    figures = [1000.25 + number for number in range(12)]
    rows = {"a name that takes up most of the width of a terminal of the usual size": figures}
    show_tables([Table("Wide", columns, rows | {"empty": [None] * 12})], None, as_json=False)
    printed = capsys.readouterr().out
    assert "…" not in printed
    assert all(f"{figure:,}" in printed for figure in figures)
