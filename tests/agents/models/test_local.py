"""The local model. Tests that need its weights skip until `tradetrial demo` has fetched them."""

import json
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gguf
import huggingface_hub
import numpy as np
import pytest

from support.asking import MESSAGES, RSI, SCHEMA, after, ask
from tradetrial.agents.models import ModelError, Models, Request
from tradetrial.agents.models.backends import weights
from tradetrial.agents.models.spec import DEFAULT_LOCAL

needs_weights = pytest.mark.skipif(
    not weights.cached(DEFAULT_LOCAL).is_file(),
    reason="needs the local model, which `tradetrial demo` fetches",
)
WIDTH = 32
# Row n holds n, which bfloat16 and 8-bit blocks both keep.
ROWS = np.repeat(np.arange(WIDTH, dtype="<f4"), WIDTH).reshape(WIDTH, WIDTH)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A repository of one tiny layer, in place of the Hub. It lists the files that were fetched."""
    config = {"model_type": "llama", "num_hidden_layers": 1, "hidden_size": WIDTH}
    config |= {"num_attention_heads": 8, "num_key_value_heads": 8, "intermediate_size": WIDTH}
    config |= {"max_position_embeddings": 64, "rms_norm_eps": 1e-5, "rope_theta": 1e4}
    tokenizer = {
        "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
        "added_tokens": [{"id": 0, "content": "<s>"}],
        "model": {"vocab": {"ab": 3, "a": 1, "b": 2}, "merges": [["a", "b"]]},
    }
    data = (ROWS.view("<u4") >> 16).astype("<u2").tobytes()
    tensor = {"dtype": "BF16", "shape": ROWS.shape, "data_offsets": [0, len(data)]}
    header = json.dumps(
        {f"model.layers.0.self_attn.{x}_proj.weight": tensor for x in "qv"}
    ).encode()
    files = {
        "config.json": json.dumps(config | {"bos_token_id": 0, "eos_token_id": 0}).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": b'{"chat_template": "x"}',
        "model.safetensors": len(header).to_bytes(8, "little") + header + data,
        "m-Q8_0.gguf": b"eight",
        "m-Q4_K_M.gguf": b"four",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    fetched = []
    monkeypatch.setenv("TRADETRIAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda repo: list(files))
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda _, name: fetched.append(name) or tmp_path / name
    )
    return fetched


def test_a_model_is_converted_once_however_many_ask_at_once(hub):
    with ThreadPoolExecutor(4) as pool:
        (path,) = set(pool.map(weights.fetch, ["me/tiny"] * 4))
    assert hub.count("model.safetensors") == 1
    reader = gguf.GGUFReader(path)
    assert reader.fields["tokenizer.ggml.tokens"].contents() == ["<s>", "a", "b", "ab"]
    rows = {t.name: gguf.dequantize(t.data, t.tensor_type)[:8, 0].round() for t in reader.tensors}
    assert rows["blk.0.attn_v.weight"].tolist() == [0, 1, 2, 3, 4, 5, 6, 7]
    # A head is four rows, and its two halves are interleaved.
    assert rows["blk.0.attn_q.weight"].tolist() == [0, 2, 1, 3, 4, 6, 5, 7]


def test_a_conversion_that_fails_leaves_no_model_behind(hub, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(gguf.GGUFWriter, "write_tensors_to_file", full)
    with pytest.raises(ModelError, match="No space left"):
        weights.fetch("me/tiny")
    assert {path.suffix for path in weights.cache_folder("models").iterdir()} <= {".lock"}


def test_another_architecture_is_refused_before_its_weights_are_fetched(hub, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(ModelError, match="repository of GGUF files"):
        weights.fetch("me/other")
    assert "model.safetensors" not in hub


def test_a_repository_of_gguf_files_gives_the_one_that_is_named_or_a_usual_one(hub):
    assert weights.fetch("me/tiny-GGUF").read_bytes() == b"four"
    assert weights.fetch("me/tiny-GGUF:q8_0").read_bytes() == b"eight"
    with pytest.raises(ModelError, match=r"no single Q2_K GGUF file\. It has m-Q4_K_M"):
        weights.fetch("me/tiny-GGUF:Q2_K")


def test_a_model_that_cannot_be_fetched_names_the_alternatives(tmp_path, monkeypatch):
    monkeypatch.setenv("TRADETRIAL_CACHE", str(tmp_path))
    with pytest.raises(
        ModelError, match=r"^Cannot fetch me/absent .*GGUF file.*ollama:.*openai:.*$"
    ):
        ask(Models("local:me/absent"))


def test_a_damaged_file_gets_one_line_and_llama_cpp_prints_nothing(tmp_path, capfd):
    (tmp_path / "bad.gguf").write_bytes(b"GGUF" + bytes(500))
    with pytest.raises(ModelError, match=r"cannot load .*bad\.gguf"):
        ask(Models(tmp_path / "bad.gguf"))
    assert capfd.readouterr() == ("", "")


@needs_weights
def test_the_local_model_keeps_to_the_schema_and_to_its_seed(capfd):
    word = {"type": "string", "minLength": 12, "maxLength": 12}
    request = Request(MESSAGES, {"type": "object", "properties": {"a": word}, "required": ["a"]})

    def sample(seed, repeat):
        models = Models({"model": "local", "temperature": 2, "seed": seed}, repeat=repeat)
        return json.loads(ask(models, request=request).text)["a"]

    sample(0, 0)  # A cached prompt rounds differently from a fresh one.
    first, other_repeat, other_seed, again = sample(1, 0), sample(1, 1), sample(2, 0), sample(1, 0)
    assert len(first) == 12
    assert first == again
    assert len({first, other_repeat, other_seed}) == 3
    assert capfd.readouterr() == ("", "")


@pytest.fixture
def llama_server():
    """llama.cpp's own server, with a chat template that has tools, which SmolLM2's drops."""
    if (program := shutil.which("llama-server")) is None:
        pytest.skip("needs llama.cpp's llama-server on the PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "-m", weights.cached(DEFAULT_LOCAL), "--port", str(port), "-c", "2048"]
    command += ["-t", "1", "--chat-template-file", Path(__file__).with_name("tools.jinja")]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(600):
                with socket.socket() as knock:
                    if knock.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


@needs_weights
def test_llama_server_makes_native_tool_calls(llama_server):
    settings = {"temperature": 0, "max_tokens": 100, "retries": 20}
    models = Models({"model": "openai:smollm2", "base_url": llama_server, **settings})
    told = {"role": "user", "content": "Call the tool `rsi` now."}
    called = ask(models, request=Request([MESSAGES[0], told], SCHEMA, [RSI]))
    capabilities = models.role("analyst").capabilities
    assert (capabilities.format, capabilities.tools) == ("tool", "required")
    assert called.tool_calls[0].name == "rsi"
    assert called.tool_calls[0].parsed()["period"] in (7, 14)
    last_round = Request(after(called).messages, SCHEMA)
    assert json.loads(ask(models, request=last_round, attempt=1).text)["action"] in ("buy", "hold")
    assert models.usage.input_tokens > 0
    with pytest.raises(ModelError, match="does not fit the context"):
        ask(models, 1, request=Request([{"role": "user", "content": "1 " * 3000}]))
