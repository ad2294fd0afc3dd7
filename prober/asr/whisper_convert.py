"""Converts OpenAI's Whisper weights to faster-whisper's format, without PyTorch."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from safetensors.numpy import load_file

from prober import hub, stages

_TIMESTAMP_STEP_S = 0.02
_STAGE = "Converting Whisper"
_CONVERTED_BYTES_PER_S = 100e6  # roughly, on one core


class _Weights:
    """The original tensors, with methods that copy them into CTranslate2's layer specs."""

    def __init__(self, path: Path) -> None:
        self._tensors = load_file(path)

    def __getitem__(self, name: str) -> Any:
        return self._tensors[f"model.{name}"].astype(np.float32)

    def linear(self, spec: Any, *names: str) -> None:
        """Fill one layer from the named layers, fused."""
        spec.weight = np.concatenate([self[f"{name}.weight"] for name in names])
        spec.bias = np.concatenate([self._bias(name) for name in names])

    def _bias(self, name: str) -> Any:
        if name.endswith("k_proj"):  # key projections have none
            return np.zeros(len(self[f"{name}.weight"]), np.float32)
        return self[f"{name}.bias"]

    def norm(self, spec: Any, name: str) -> None:
        spec.gamma, spec.beta = self[f"{name}.weight"], self[f"{name}.bias"]

    def attention(self, spec: Any, name: str, groups: list[str]) -> None:
        self.norm(spec.layer_norm, f"{name}_layer_norm")
        for layer, group in zip(spec.linear, [*groups, "out"], strict=True):
            self.linear(layer, *(f"{name}.{part}_proj" for part in group.split()))

    def stack(self, spec: Any, name: str) -> None:
        spec.position_encodings.encodings = self[f"{name}.embed_positions.weight"]
        self.norm(spec.layer_norm, f"{name}.layer_norm")
        for index, layer in enumerate(spec.layer):
            prefix = f"{name}.layers.{index}"
            self.attention(layer.self_attention, f"{prefix}.self_attn", ["q k v"])
            if name == "decoder":
                self.attention(layer.attention, f"{prefix}.encoder_attn", ["q", "k v"])
            self.norm(layer.ffn.layer_norm, f"{prefix}.final_layer_norm")
            self.linear(layer.ffn.linear_0, f"{prefix}.fc1")
            self.linear(layer.ffn.linear_1, f"{prefix}.fc2")


def _vocabulary(tokenizer: dict[str, Any], size: int) -> list[str]:
    """Return the tokens in the order of their ids, filled up to `size` with timestamps."""
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    tokens = sorted(ids, key=ids.get)
    return tokens + [f"<|{index * _TIMESTAMP_STEP_S:.2f}|>" for index in range(size - len(tokens))]


def convert(repository: str, folder: Path) -> None:
    """Write the int8 form of a model such as `openai/whisper-small` into `folder`."""
    config, generation, tokenizer = (
        json.loads(hub.fetch(repository, name).read_bytes())
        for name in ("config.json", "generation_config.json", "tokenizer.json")
    )
    original = hub.fetch(repository, "model.safetensors")
    stages.report(_STAGE, left_s=original.stat().st_size / _CONVERTED_BYTES_PER_S)
    weights = _Weights(original)
    spec = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    weights.linear(spec.encoder.conv1, "encoder.conv1")
    weights.linear(spec.encoder.conv2, "encoder.conv2")
    weights.stack(spec.encoder, "encoder")
    weights.stack(spec.decoder, "decoder")
    spec.decoder.embeddings.weight = weights["decoder.embed_tokens.weight"]
    spec.decoder.projection.weight = weights["decoder.embed_tokens.weight"]
    spec.register_vocabulary(_vocabulary(tokenizer, config["vocab_size"]))
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.alignment_heads = generation["alignment_heads"]
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(folder))
    shutil.copyfile(hub.fetch(repository, "tokenizer.json"), folder / "tokenizer.json")
    preprocessor = {"feature_size": config["num_mel_bins"]}
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    stages.report(_STAGE, 1)
