from pagefault.benchmarks import code_recall
from pagefault.kernel.window import estimate_tokens


def test_a_docstring_is_the_question_and_is_not_in_the_index(tmp_path):
    (tmp_path / "a.py").write_text(
        'def brew_tea(leaves):\n    """Brew some tea from loose leaves."""\n    return leaves\n\n'
        'def f():\n    """Quietly feed the hungry village cats."""\n'
    )
    (table,) = code_recall.run(tmp_path, None, estimate_tokens)
    assert table.rows["code driver, keywords"][:4] == [50, 50, 100, 100]
