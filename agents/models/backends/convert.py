"""From a model's safetensors to the GGUF file that llama.cpp runs."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NotRequired, TypedDict

import gguf
import numpy as np
from numpy.typing import NDArray

from ..errors import ModelError

_Q8 = gguf.GGMLQuantizationType.Q8_0
_Q8_BLOCK = 32


class _Rope(TypedDict):
    rope_theta: float


class _Config(_Rope):
    """What is read of `config.json`. Newer files have `rope_theta` in `rope_parameters`."""

    model_type: str
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    max_position_embeddings: int
    hidden_size: int
    intermediate_size: int
    rms_norm_eps: float
    rope_parameters: NotRequired[_Rope]
    bos_token_id: int
    eos_token_id: int


class _AddedToken(TypedDict):
    id: int
    content: str


class _Merges(TypedDict):
    vocab: dict[str, int]
    merges: list[str | list[str]]


class _Tokenizer(TypedDict):
    """What is read of `tokenizer.json`."""

    pre_tokenizer: dict[str, list[dict[str, str]]] | None
    added_tokens: list[_AddedToken]
    model: _Merges


class _TokenizerConfig(TypedDict):
    """What is read of `tokenizer_config.json`."""

    chat_template: str


def convertible(config: _Config, tokenizer: _Tokenizer, chat: _TokenizerConfig) -> bool:
    """Whether `convert` can take the model that these three files describe."""
    # llama.cpp splits text by a named rule, and with the wrong one a model quietly gets worse.
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", ())
    return (
        config.get("model_type") == "llama"
        and not config.get("rope_scaling")
        and [step["type"] for step in steps] == ["Digits", "ByteLevel"]
        and "chat_template" in chat
    )


def convert(
    safetensors: Path,
    config: _Config,
    tokenizer: _Tokenizer,
    chat: _TokenizerConfig,
    target: Path,
) -> None:
    """Write a Llama-shaped model in 8 bits. llama.cpp's own converter would need torch."""
    writer = gguf.GGUFWriter(target, "llama")
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base((config.get("rope_parameters") or config)["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads["q_proj"])
    _add_tokenizer(writer, config, tokenizer)
    writer.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, values in _tensors(safetensors):
        if count := heads.get(name.split(".")[-2]):
            # Rotary pairs are half a head apart in transformers, and side by side in llama.cpp.
            halves = values.reshape(count, 2, -1, values.shape[-1])
            values = halves.transpose(0, 2, 1, 3).reshape(values.shape)
        known_as = names.get_name(name, try_suffixes=(".weight",))
        if known_as is None:
            raise ModelError(f"Cannot convert {safetensors}: {name} is no part of a Llama model.")
        if values.ndim == 2 and values[0].size % _Q8_BLOCK == 0:
            writer.add_tensor(known_as, gguf.quantize(values, _Q8), raw_dtype=_Q8)
        else:
            writer.add_tensor(known_as, values)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()
    with target.open("rb+") as written:
        os.fsync(written.fileno())


def _add_tokenizer(writer: gguf.GGUFWriter, config: _Config, tokenizer: _Tokenizer) -> None:
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    tokens = sorted(ids, key=ids.__getitem__)
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in added else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _tensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """One tensor at a time. The safetensors package gives numpy no bfloat16, which these are."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        header.pop("__metadata__", None)
        body = file.tell()
        for name, tensor in header.items():
            start, end = tensor["data_offsets"]
            file.seek(body + start)
            data = file.read(end - start)
            if tensor["dtype"] == "BF16":  # The upper half of a float32.
                values = (np.frombuffer(data, "<u2").astype("<u4") << 16).view("<f4")
            else:
                values = np.frombuffer(data, {"F16": "<f2", "F32": "<f4"}[tensor["dtype"]])
            yield name, values.astype(np.float32, copy=False).reshape(tensor["shape"])
