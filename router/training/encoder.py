"""A static vector for each word and word piece, distilled from a multilingual sentence encoder.

Each piece goes through the encoder once, as a sentence of its own. Pieces that mean the same in
different languages come out close together, which carries English labels over to other languages.
The encoder is a plain BERT, so a page of numpy spares the training program a deep learning stack.
"""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer
from wordfreq import top_n_list

Floats = NDArray[np.float32]

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
LAYERS = 12
HEADS = 12
WIDTH = 384
START_TOKEN = 0
END_TOKEN = 2
WORD_START = "▁"
BATCH = 128
PIECES = 140_000
# The encoder cuts many common words into pieces that mean little alone, so these are added whole.
WORDS = {"en": 25_000, "es": 25_000, "de": 8000, "fr": 8000, "it": 8000, "pt": 8000, "ru": 8000}


@dataclass(frozen=True)
class Vocabulary:
    pieces: list[str]  # In lower case, with WORD_START in front if it begins a word.
    # Two views of each piece: what the encoder makes of it, and what the encoder is given for it.
    outputs: Floats
    embeddings: Floats


class Bert:
    def __init__(self, path: str) -> None:
        self.tensors: dict[str, Floats] = load_file(path)

    def encode(self, tokens: NDArray[np.int64]) -> Floats:
        """The mean of the last layer, for rows of tokens of one length."""
        rows, length = tokens.shape
        state = (
            self.tensors["embeddings.word_embeddings.weight"][tokens]
            + self.tensors["embeddings.position_embeddings.weight"][:length]
            + self.tensors["embeddings.token_type_embeddings.weight"][0]
        )
        state = self._normalise(state.reshape(rows * length, -1), "embeddings")
        for index in range(LAYERS):
            layer = f"encoder.layer.{index}"
            attended = self._attend(state, rows, f"{layer}.attention.self")
            state = self._add_output(state, attended, f"{layer}.attention.output")
            widened = gelu(self._linear(state, f"{layer}.intermediate.dense"))
            state = self._add_output(state, widened, f"{layer}.output")
        pooled: Floats = state.reshape(rows, length, -1).mean(axis=1)
        return pooled

    def embed(self, tokens: list[int]) -> Floats:
        mean: Floats = self.tensors["embeddings.word_embeddings.weight"][tokens].mean(axis=0)
        return mean

    def _linear(self, state: Floats, name: str) -> Floats:
        return state @ self.tensors[f"{name}.weight"].T + self.tensors[f"{name}.bias"]

    def _normalise(self, state: Floats, name: str) -> Floats:
        centred = state - state.mean(axis=1, keepdims=True)
        scaled: Floats = centred / np.sqrt((centred * centred).mean(axis=1, keepdims=True) + 1e-12)
        gain = self.tensors[f"{name}.LayerNorm.weight"]
        return scaled * gain + self.tensors[f"{name}.LayerNorm.bias"]

    def _add_output(self, state: Floats, update: Floats, name: str) -> Floats:
        return self._normalise(state + self._linear(update, f"{name}.dense"), name)

    def _attend(self, state: Floats, rows: int, name: str) -> Floats:
        width = state.shape[1] // HEADS
        query, key, value = (
            self._linear(state, f"{name}.{part}").reshape(rows, -1, HEADS, width).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) / np.float32(np.sqrt(width))
        attention = np.exp(scores - scores.max(axis=3, keepdims=True))
        attention /= attention.sum(axis=3, keepdims=True)
        mixed: Floats = (attention @ value).swapaxes(1, 2).reshape(state.shape)
        return mixed


def gelu(x: Floats) -> Floats:
    result: Floats = 0.5 * x * (1 + np.tanh(x * (0.7978846 + 0.0356774 * x * x)))
    return result


def download(name: str) -> str:
    return str(hf_hub_download(ENCODER, name, revision=REVISION))


def frequent_pieces() -> dict[str, list[int]]:
    """The token of each piece made of letters; of two that differ in case, the more frequent."""
    tokenizer = json.loads(Path(download("tokenizer.json")).read_text(encoding="utf-8"))
    entries = enumerate(tokenizer["model"]["vocab"])
    tokens: dict[str, list[int]] = {}
    for token, (piece, _) in sorted(entries, key=lambda entry: -entry[1][1]):
        letters = piece.removeprefix(WORD_START)
        if letters and not any(c.isascii() and not c.isalpha() for c in letters):
            tokens.setdefault(piece.lower(), [token])
    return dict(list(tokens.items())[:PIECES])


def frequent_words() -> dict[str, list[int]]:
    tokenizer = Tokenizer.from_file(download("tokenizer.json"))
    return {
        WORD_START + word: tokenizer.encode(word, add_special_tokens=False).ids
        for language, count in WORDS.items()
        for word in top_n_list(language, count)
        if word.isalpha()
    }


def encode_all(bert: Bert, sentences: list[list[int]], cache: Path) -> Floats:
    saved = cache / f"{hashlib.sha256(repr((REVISION, sentences)).encode()).hexdigest()[:16]}.npy"
    if not saved.exists():
        lengths = np.array([len(sentence) for sentence in sentences])
        vectors = np.empty((len(sentences), WIDTH), dtype=np.float16)
        for length in np.unique(lengths):
            alike = np.flatnonzero(lengths == length)
            for batch in np.split(alike, range(BATCH, len(alike), BATCH)):
                rows = [[START_TOKEN, *sentences[index], END_TOKEN] for index in batch]
                vectors[batch] = bert.encode(np.array(rows))
        partial = saved.with_suffix(".partial.npy")
        np.save(partial, vectors)
        partial.replace(saved)
    loaded: Floats = np.load(saved).astype(np.float32)
    return loaded


def load_vocabulary(cache: Path) -> Vocabulary:
    """Takes some minutes the first time; the vectors are then kept in `cache`."""
    pieces = frequent_pieces()
    words = {word: tokens for word, tokens in frequent_words().items() if word not in pieces}
    bert = Bert(download("model.safetensors"))
    outputs = [encode_all(bert, list(part.values()), cache) for part in (pieces, words)]
    embeddings = [bert.embed(tokens) for tokens in (pieces | words).values()]
    return Vocabulary([*pieces, *words], np.concatenate(outputs), np.array(embeddings))
