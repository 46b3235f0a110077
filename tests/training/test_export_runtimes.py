"""Each export in its own runtime, against MLX. docs/export.md says how to get the runtimes."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import mlx.core as mx
import numpy as np
import openai
import pytest
from lockers import GYM, LIMITS, POOL, prompt

from pagefault.inference.adapters import adapter_off, read_manifest
from pagefault.inference.chat_format import ChatFormat
from pagefault.inference.decoder import Decoder
from pagefault.inference.endpoints import find_endpoint
from pagefault.inference.models import open_model
from pagefault.inference.served import ServedModel
from pagefault.kernel import Profile
from pagefault.training.export import export_adapter

from .test_export import CHATS, FAMILIES, random_adapter, save_family, tuned_network

TOP = 10  # The servers report only their likeliest tokens.
SERVER_TOLERANCE = 0.05  # They round weights, activations and the KV cache to 16 bits.
PEFT_TOLERANCE = 1e-3  # Beyond the gap between the bare bases.
BASE_TOLERANCE = 5e-3
PEFT_SCRIPT = """
import json, sys, torch
from peft import PeftConfig, PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer

torch.set_num_threads(1)
for line in sys.stdin:
    folder, chats = json.loads(line)
    name = PeftConfig.from_pretrained(folder).base_model_name_or_path
    model = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32), folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    options = {"add_generation_prompt": True, "return_tensors": "pt"}
    prompts = [tokenizer.apply_chat_template(chat, **options) for chat in chats]
    run = lambda: [model(**each, logits_to_keep=1).logits[0, -1].log_softmax(-1).tolist() for each in prompts]
    with torch.no_grad():
        tuned = run()
        with model.disable_adapter():
            print(json.dumps([tuned, run()]), flush=True)
"""


def program(name):
    return shutil.which(name) or pytest.skip(f"put {name} on PATH to run this test")


@pytest.fixture(params=[*FAMILIES, "real"])
def case(request, tmp_path):
    """Makes an adapter and its prompts."""

    def tiny(**changes):
        base = save_family(tmp_path / "base", request.param, **changes)
        return random_adapter(tmp_path / "adapter", base, bits=16 if changes else 4), CHATS

    def real(**changes):
        adapter = Path(os.environ["PAGEFAULT_EXPORT_ADAPTER"])
        rows = [json.loads(line) for line in (adapter / "data" / "valid.jsonl").read_text().splitlines()]
        chats = sorted((row["messages"] for row in rows), key=lambda chat: len(str(chat)))
        faults = [chat for chat in chats if chat[-1]["content"].startswith("CONTEXT_NEEDED")]
        answers = [chat for chat in chats if chat not in faults]
        return adapter, [chat[:-1] for chat in faults[:3] + answers[:3]]

    if request.param == "real" and "PAGEFAULT_EXPORT_ADAPTER" not in os.environ:
        pytest.skip("set PAGEFAULT_EXPORT_ADAPTER to a small model's adapter to run this test")
    return real if request.param == "real" else tiny


def mlx_log_probabilities(adapter, chats, bits=None):
    """Of the first token of each reply, (chats, vocabulary): with the adapter, and without it."""
    network, chat = tuned_network(adapter, bits), ChatFormat(read_manifest(adapter).base_model)

    def run():
        logits = mx.stack([Decoder(network).logits(chat.encode_prompt(each)) for each in chats])
        return np.array(logits - mx.logsumexp(logits, -1, keepdims=True))

    tuned = run()
    with adapter_off(network):
        return tuned, run()


def assert_only_the_tuned_model_matches(theirs, tuned, untuned, tolerance):
    gap, control = np.abs(theirs - tuned).max(), np.abs(theirs - untuned).max()
    print(f"\nlargest gap in log-probability: {gap:.2g}, and {control:.2g} without the adapter")
    assert gap < tolerance
    assert control > 4 * tolerance


@pytest.fixture(scope="module")
def peft():
    python = os.environ.get("PAGEFAULT_PEFT_PYTHON")
    if not python:
        pytest.skip("set PAGEFAULT_PEFT_PYTHON to a Python that has PEFT to run this test")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = os.environ | {"HF_HUB_OFFLINE": "1"}
    with subprocess.Popen([python, "-P", "-c", PEFT_SCRIPT], env=env, **pipes) as process:

        def log_probabilities(folder, chats):
            print(json.dumps([str(folder), chats]), file=process.stdin, flush=True)
            return np.array(json.loads(process.stdout.readline()))

        yield log_probabilities


def test_peft(peft, case, tmp_path):
    adapter, chats = case(bits=None)  # PyTorch reads only an unquantized base, so MLX gets the same one.
    export_adapter(adapter, "peft", tmp_path / "out")
    tuned, untuned = mlx_log_probabilities(adapter, chats, bits=16)
    theirs, their_base = peft(tmp_path / "out", chats)
    # The two libraries' float32 arithmetic differs even on the bare base, and that sets the scale.
    noise = np.abs(their_base - untuned).max()
    print(f"\nlargest gap between the two bare bases: {noise:.2g}")
    assert noise < BASE_TOLERANCE
    assert_only_the_tuned_model_matches(theirs, tuned, untuned, PEFT_TOLERANCE + noise)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command, port, home, **variables):
    """A client of a server of our own, which knows nothing of the user's."""
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "OMP_NUM_THREADS": "1"} | variables
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none", max_retries=0)
    with subprocess.Popen(command, cwd=home, env=env) as server:
        try:
            deadline = time.monotonic() + 120
            while not is_up(client):
                assert server.poll() is None and time.monotonic() < deadline, "the server did not start"
                time.sleep(0.1)
            yield client
        finally:
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(20)
            server.kill()  # llama-server can miss a signal that comes just after its start.


def is_up(client):
    try:
        client.get("models", cast_to=object)
    except openai.APIError:
        return False
    return True


def likeliest_first_tokens(client, messages, chat):
    """Log-probabilities by token id, but for control tokens, which the servers spell as empty text."""
    reply = client.chat.completions.create(
        model="pagefault", messages=messages, max_tokens=1, temperature=0, logprobs=True, top_logprobs=TOP
    )
    assert reply.usage.prompt_tokens == len(chat.encode_prompt(messages))
    top = reply.choices[0].logprobs.content[0].top_logprobs
    spelled = [(chat.encode_text(each.token), each.logprob) for each in top if each.token.isascii()]
    return {tokens[0]: value for tokens, value in spelled if len(tokens) == 1}


def check_server(client, adapter, chats):
    manifest = read_manifest(adapter)
    chat = ChatFormat(manifest.base_model)
    tuned, untuned = mlx_log_probabilities(adapter, chats)
    rows = [likeliest_first_tokens(client, messages, chat) for messages in chats]
    assert all(len(row) > TOP / 2 for row in rows)
    places = tuple(zip(*[(index, token) for index, row in enumerate(rows) for token in row], strict=True))
    theirs = np.array([value for row in rows for value in row.values()])
    assert_only_the_tuned_model_matches(theirs, tuned[places], untuned[places], SERVER_TOLERANCE)

    faults, ours = (
        np.exp([row.get(chat.marker[0], -np.inf) for row in rows]),
        np.exp(tuned[:, chat.marker[0]]),
    )
    print(f"fault probabilities: {faults.round(4)}, and {ours.round(4)} in MLX")
    assert list(faults >= manifest.fault_threshold) == list(ours >= manifest.fault_threshold)


@contextmanager
def llama_server(adapter, out, *flags):
    """Started by the command that the export prints."""
    program("llama-server")
    command = export_adapter(adapter, "gguf", out, with_base=True).usage.splitlines()[0].split()
    port = free_port()
    local = ["--host", "127.0.0.1", "--port", str(port), "--offline", "--threads", "1", "--no-warmup"]
    with serving([*command, *local, *flags], port, out) as client:
        yield client


@contextmanager
def ollama(adapter, out):
    program("ollama")
    command = export_adapter(adapter, "ollama", out).usage.splitlines()[0].split()
    with (out / "Modelfile").open("a") as modelfile:
        modelfile.write("PARAMETER num_thread 1\n")
    port = free_port()
    local = {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1", "OLLAMA_MODELS": str(out / "models")}
    with serving(["ollama", "serve"], port, out, **local) as client:
        subprocess.run(
            command, cwd=out, env={"PATH": os.environ["PATH"], "HOME": str(out)} | local, check=True
        )
        yield client


@pytest.mark.parametrize("runtime", [llama_server, ollama])
def test_server(runtime, case, tmp_path):
    adapter, chats = case()
    with runtime(adapter, tmp_path / "out") as client:
        check_server(client, adapter, chats)


@pytest.mark.parametrize("runtime", [llama_server, ollama])
def test_a_served_export_is_spoken_to_as_it_was_trained(runtime, tmp_path):
    base = save_family(tmp_path / "base", "smollm2")
    adapter = random_adapter(tmp_path / "adapter", base, prompt_version=1, scope='user:#} */ """ Zoë')
    with runtime(adapter, tmp_path / "out") as client:
        model = open_model(f"{client.base_url}#pagefault")
        assert model.profile == Profile(1, LIMITS, scope='user:#} */ """ Zoë')


def test_a_server_that_is_down_is_asked_again():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        model = ServedModel.open(find_endpoint(f"http://127.0.0.1:{closed.getsockname()[1]}"))
        assert (model.profile, model.stamps) == (Profile(), [])


def test_a_base_that_adds_its_own_bos_does_not_get_two(tmp_path):
    """Published GGUFs of Llama 3 do."""
    adapter = random_adapter(tmp_path / "adapter", save_family(tmp_path / "base", "llama-3.1"))
    flags = "--override-kv", "tokenizer.ggml.add_bos_token=bool:true"
    with llama_server(adapter, tmp_path / "out", *flags) as client:
        check_server(client, adapter, CHATS)


@pytest.mark.parametrize(("runtime", "name"), [(llama_server, "llama-server"), (ollama, "ollama")])
def test_a_trained_adapter_answers_faults_and_stops(runtime, name, request, tmp_path):
    program(name)  # Before the adapter is trained for nothing.
    with runtime(request.getfixturevalue("tiny_adapter"), tmp_path / "out") as client:
        model = open_model(f"{client.base_url}#pagefault")
        assert "".join(model.reply(prompt(GYM)).pieces) == "5821"
        assert "".join(model.reply(prompt(POOL)).pieces) == "CONTEXT_NEEDED: swim"
