"""`convert_smollm3.py OUTPUT`: downloads SmolLM3-3B and writes it as a GGUF file for llama.cpp.

`scripts/score-learning` runs this. llama.cpp's own converter is not packaged, and needs PyTorch.
"""

import json
import sys
from pathlib import Path

import gguf
import huggingface_hub
import numpy as np

MODEL = "HuggingFaceTB/SmolLM3-3B"


def iter_tensors(file):
    """Yields each name and bfloat16 tensor of a safetensors file, as an array of uint16."""
    data = np.memmap(file, mode="r")
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(bytes(data[8:start]))
    header.pop("__metadata__", None)
    for name, entry in header.items():
        assert entry["dtype"] == "BF16", entry
        first, last = entry["data_offsets"]
        yield name, data[start + first : start + last].view(np.uint16).reshape(entry["shape"])


def add_parameters(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer, directory):
    tokenizer = json.loads((directory / "tokenizer.json").read_bytes())
    tokens = {index: (text, "NORMAL") for text, index in tokenizer["model"]["vocab"].items()}
    for token in tokenizer["added_tokens"]:
        tokens[token["id"]] = token["content"], "CONTROL" if token["special"] else "USER_DEFINED"
    ordered = [tokens[index] for index in range(len(tokens))]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smaug-bpe")
    writer.add_token_list([text for text, _ in ordered])
    writer.add_token_types([gguf.TokenType[kind] for _, kind in ordered])
    gguf.SpecialVocab(directory, load_merges=True).add_to_gguf(writer)


def add_tensors(writer, directory, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for file in sorted(directory.glob("*.safetensors")):
        for source_name, tensor in iter_tensors(file):
            name = names.get_name(source_name, try_suffixes=[".weight"])
            if name.endswith(("attn_q.weight", "attn_k.weight")):
                # llama.cpp rotates adjacent rows of a head; the checkpoint pairs its two halves.
                halves = tensor.reshape(-1, 2, head_size // 2, tensor.shape[1])
                tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
            if tensor.ndim == 1:  # normalization weights must be float32
                writer.add_tensor(name, (tensor.astype(np.uint32) << 16).view(np.float32))
            else:
                writer.add_tensor(name, tensor, raw_dtype=gguf.GGMLQuantizationType.BF16)


def main():
    patterns = ["*.json", "*.jinja", "*.safetensors"]
    directory = Path(huggingface_hub.snapshot_download(MODEL, allow_patterns=patterns))
    config = json.loads((directory / "config.json").read_bytes())
    writer = gguf.GGUFWriter(sys.argv[1], "smollm3")
    add_parameters(writer, config)
    add_tokenizer(writer, directory)
    add_tensors(writer, directory, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
