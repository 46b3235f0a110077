import pytest

from pagefault.inference.hardware import GB, Machine
from pagefault.inference.preset import choose_preset
from pagefault.kernel import PagefaultError

MAC, SMALL_MAC, PC = Machine("M4", 16 * GB, True), Machine("M1", 8 * GB, True), Machine("x86", 64 * GB, False)


@pytest.mark.parametrize(
    ("machine", "model"),
    [
        (MAC, "mlx-community/Meta-Llama-3.1-8B-Instruct-4bit"),
        (SMALL_MAC, "HuggingFaceTB/SmolLM3-3B"),
        (PC, "HuggingFaceTB/SmolLM2-135M-Instruct"),
    ],
)
def test_the_model_suits_the_machine_and_keeps_its_preset_elsewhere(machine, model):
    preset = choose_preset(machine=machine)
    assert preset.model == model
    assert choose_preset(model=model, machine=MAC).name == preset.name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_changes_only_what_it_names(tmp_path, encoding):
    path = tmp_path / "mine.toml"
    path.write_bytes("[window]\r\nmemories = 5\r\n[train.lora]\r\nrank = 4\r\n".encode(encoding))
    preset = choose_preset(str(path), machine=MAC)
    assert (preset.window.memories, preset.window.tokens) == (5, 1200)
    assert preset.train["lora"] == {"layers": 16, "rank": 4, "scale": 2.0}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("modle = 'x'", "unknown key modle"),
        ("[window]\nsize = 3", "unknown key window.size"),
        ("[window]\ntokens = 0", "tokens must be"),
        ("bits = 'few'", "bits: Input should be a valid integer"),
        ("[window", "not valid TOML"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, complaint):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(PagefaultError, match=complaint):
        choose_preset(str(tmp_path / "mine.toml"))
