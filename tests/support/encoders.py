"""Untrained Hugging Face encoders, small enough for tests."""

import safetensors.torch
import torch


def _untrained(kind, seed):
    """Its model and feature extractor."""
    import transformers

    torch.manual_seed(seed)
    small = {
        "hidden_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "intermediate_size": 8,
    }
    if kind == "whisper":
        sizes = {
            f"{half}_{name}": 1
            for half in ("encoder", "decoder")
            for name in ("layers", "attention_heads")
        }
        config = transformers.WhisperConfig(d_model=8, init_std=0.2, **sizes)
        return transformers.WhisperModel(config), transformers.WhisperFeatureExtractor()
    if kind == "wav2vec2":
        local = {
            "feat_extract_norm": "layer",
            "num_conv_pos_embeddings": 3,
            "num_conv_pos_embedding_groups": 1,
        }
        config = transformers.Wav2Vec2Config(conv_dim=[8] * 7, **small, **local)
        return transformers.Wav2Vec2Model(config), transformers.Wav2Vec2FeatureExtractor(
            do_normalize=False
        )
    sizes = {"num_mel_bins": 36, "max_length": {"ast": 1024, "ast for short clips": 128}[kind]}
    return transformers.ASTModel(
        transformers.ASTConfig(**small, **sizes)
    ), transformers.ASTFeatureExtractor(**sizes)


def save_encoder(folder, kind, without=(), seed=0):
    """Its checkpoint lacks the weights whose names begin with one of `without`."""
    for part in _untrained(kind, seed):
        part.save_pretrained(folder)
    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    kept = {name: weight for name, weight in weights.items() if not name.startswith(tuple(without))}
    safetensors.torch.save_file(kept, folder / "model.safetensors", {"format": "pt"})
    return str(folder)
