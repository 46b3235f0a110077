from pagefault.benchmarks import durability
from pagefault.kernel import Memory
from pagefault.kernel.store import Store


def test_no_acknowledged_write_is_lost_when_the_writer_is_killed(tmp_path):
    result = durability.kill_writer(tmp_path / "memory.db", kills=4)
    assert result["problems"] == []
    assert result["acknowledged"] >= 4


def test_four_processes_write_read_and_erase_at_once(tmp_path):
    result = durability.share_store(tmp_path / "memory.db", writers=4, rounds=30)
    assert result["problems"] == []
    assert result["acknowledged"] == 4 * (30 + 10 + 3)


def test_the_check_notices_a_lost_write_a_torn_batch_and_leftover_bytes():
    with Store(":memory:") as store:
        store.add([Memory("note", id="k.0", session_id="k")])
        broken = durability._broken_promises(store, b"secretkend", ["added k", "corrected k", "erased k"])
    assert broken == ["Lost: added k", "Lost: corrected k", "Lost: erased k", "Torn: batch k"]
