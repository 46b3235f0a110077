import subprocess
import sys

import numpy as np
import pytest

from pagefault.kernel import Kernel, Memory, PagefaultError
from pagefault.kernel.paging.vectors import Matrix

CAR = Memory("Bought another car", id="car")


def finds_by_meaning(kernel):
    return kernel.rank("automobile")[:1] == [CAR]


@pytest.fixture
def path(tmp_path, filler, hashing):
    with Kernel.open(tmp_path / "m.db", embedder=hashing()) as kernel:
        kernel.add([*filler, CAR])
    return tmp_path / "m.db"


def test_vectors_last_and_paging_writes_nothing(path, hashing):
    with Kernel.open(path, embedder=(embedder := hashing())) as kernel:
        assert finds_by_meaning(kernel)
        assert CAR.content not in embedder.seen
        assert kernel.store.db.total_changes == 0


@pytest.mark.parametrize("change", [{"name": "other"}, {"width": 300}, {"salt": "new weights"}])
def test_a_changed_embedder_serves_a_small_store_at_once_and_writes_nothing(path, hashing, change):
    with Kernel.open(path, embedder=hashing(**change)) as kernel:
        assert finds_by_meaning(kernel)
        assert kernel.store.db.total_changes == 0


@pytest.mark.parametrize("change", [{"name": "other"}, {"width": 300}, {"salt": "new weights"}])
def test_a_changed_embedder_serves_a_large_store_by_keywords_until_its_vectors_are_filled(
    path, hashing, change, caplog, monkeypatch
):
    monkeypatch.setattr("pagefault.kernel.paging.vectors._ON_THE_SPOT", 3)
    with Kernel.open(path, embedder=hashing(**change)) as kernel:
        assert kernel.rank("automobile") == []
        assert kernel.rank("car")[0] == CAR
        assert caplog.text.count("keywords only") == 1
        assert kernel.fill_vectors() == len(kernel.store.memories())
        assert finds_by_meaning(kernel)
        assert kernel.pager.vectors.problem is None
    with Kernel.open(path, embedder=hashing()) as kernel:
        assert not finds_by_meaning(kernel)


def test_vectors_made_for_a_page_hold_up_no_erasure(path, hashing):
    embedder, reads = hashing("other"), []
    with Kernel.open(path, embedder=embedder) as kernel, Kernel.open(path) as other:

        def embed(texts, query):
            reads.append(kernel.store.db.in_transaction)
            if CAR.content in texts:
                other.store.remove(other.store.seqs(["car"]).values(), "delete")
            return hashing().embed(texts)

        embedder.embed = embed
        assert CAR not in kernel.rank("automobile")
        assert reads == [False] * 3 and not other.store.seqs(["car"])


def test_an_embedder_that_fails_on_the_memories_is_named_as_the_cause(path, hashing, caplog):
    embedder = hashing("other")
    embedder.embed = lambda texts, query: hashing().embed(texts) if len(texts) == 1 else 1 / 0
    with Kernel.open(path, embedder=embedder) as kernel:
        assert kernel.rank("car")[0] == CAR
    assert caplog.messages == ["Paging by keywords only. The embedder failed: division by zero"]


def test_memories_that_another_adds_while_a_question_is_embedded_do_no_harm(path, hashing):
    with Kernel.open(path, embedder=hashing()) as kernel, Kernel.open(path, embedder=hashing()) as other:
        seqs = kernel.pager.catalog.view(()).seqs
        other.add([Memory("Sold the bicycle.")])
        for reading in ("and the automobile?", "automobile"):
            assert kernel.pager.vectors.embed_question(reading, seqs) is not None
        assert finds_by_meaning(kernel)


def test_trying_another_embedder_once_loses_no_vectors(path, hashing):
    with Kernel.open(path, embedder=hashing("other")) as kernel:
        kernel.add([Memory("Just trying.")])
    with Kernel.open(path, embedder=hashing()) as kernel:
        assert finds_by_meaning(kernel)


def test_a_failing_embedder_loses_nothing_and_catches_up(filler, hashing, caplog):
    embedder = hashing()
    embedder.broken = True
    with Kernel.open(":memory:", embedder=embedder) as kernel:
        kernel.add([*filler, CAR])
        assert kernel.rank("car")[0] == CAR
        assert "out of memory" in caplog.text
        with pytest.raises(PagefaultError, match="out of memory"):
            kernel.fill_vectors()
        embedder.broken = False
        kernel.add([Memory("Back again.")])
        assert finds_by_meaning(kernel)


@pytest.mark.parametrize("output", [None, [[np.nan]], [1.0], [[]], "text"])
def test_an_embedder_that_returns_rubbish_counts_as_failed(hashing, output):
    embedder = hashing()
    embedder.embed = lambda texts, query: output
    with Kernel.open(":memory:", embedder=embedder) as kernel:
        kernel.add([CAR])
        assert kernel.rank("car") == [CAR]
        assert "failed" in kernel.pager.vectors.problem


def test_an_object_that_is_no_embedder_is_refused():
    with pytest.raises(PagefaultError, match="An embedder is"):
        Kernel.open(":memory:", embedder=object())


def test_a_memory_without_a_vector_yet_is_still_found(path, hashing):
    with Kernel.open(path, embedder=hashing()) as kernel:
        kernel.store.add([Memory("The zeppelin leaves at noon.")])
        assert "zeppelin" in kernel.rank("When does the zeppelin leave?")[0].content


def test_an_open_kernel_follows_what_another_adds_and_erases(path, hashing):
    with Kernel.open(path, embedder=hashing()) as reader, Kernel.open(path, embedder=hashing()) as writer:
        assert finds_by_meaning(reader)
        writer.store.remove(writer.store.seqs(["car"]).values(), "delete")
        assert CAR not in reader.rank("automobile")
        held = reader.pager.vectors.matrix(reader.pager.catalog.view(()).seqs)
        assert held.size == len(reader.store.memories())
        assert held.similarity(hashing().embed([CAR.content])[0] / 3**0.5).max() < 0.9
        writer.add([CAR])
        assert finds_by_meaning(reader)


def test_a_memory_erased_while_it_is_embedded_gets_no_vector(tmp_path, hashing):
    embedder = hashing()
    with Kernel.open(tmp_path / "m.db", embedder=embedder) as kernel, Kernel.open(tmp_path / "m.db") as other:

        def embed(texts, query):
            if CAR.content in texts:
                other.store.remove(other.store.seqs(["car"]).values(), "delete")
            return hashing().embed(texts)

        embedder.embed = embed
        kernel.add([CAR, Memory("This one stays.")])
        assert kernel.store.index.check() == []
        assert kernel.fill_vectors() == 0


def test_one_byte_a_number_keeps_the_similarities():
    vectors = np.random.default_rng(0).normal(size=(1100, 384)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    matrix = Matrix(384)
    for part in np.split(vectors, [7, 600]):
        matrix.reserve(matrix.size + len(part))
        matrix.append(b"".join(matrix.encode(part)))
    np.testing.assert_allclose(matrix.similarity(vectors[0]), vectors @ vectors[0], atol=2e-3)


def test_opening_and_adding_by_keywords_import_nothing_heavy():
    code = """
import sys
from pagefault.kernel import Kernel, Memory
Kernel.open(":memory:", embedder=None).add([Memory("hello")])
Kernel.open(":memory:")
print({"numpy", "mlx"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_an_embedder_is_not_trusted_with_a_script_that_it_cannot_read(hashing):
    notes = [
        "Паспорт лежит в столе.",
        "护照在抽屉里。",
        "Ключи у соседки.",
        "Lunch was late.",
        "We like jazz.",
        "I sold the car.",
    ]
    embedder = hashing()
    embedder.latin_only = True
    with Kernel.open(":memory:", embedder=embedder) as both, Kernel.open(":memory:", embedder=None) as plain:
        told = [Memory(text) for text in notes]
        both.add(told), plain.add(told)
        for question in ("Где паспорт?", "护照呢"):
            assert both.explain(question) == plain.explain(question)
        assert both.rank("automobile")[0] == told[-1]
        assert both.pager.vectors.problem is None
