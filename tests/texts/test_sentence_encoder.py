"""Each model's own recipe, against the library run on one text at a time."""

import json
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load, save, save_file
from torch.nn.functional import normalize

from tests.texts.sources import MOST_TOKENS, WORDS, reviews, write_encoder
from udgcli.common.errors import InputError
from udgcli.kinds.texts.encoder import SentenceEncoder, batches_by_length
from udgcli.kinds.texts.recipe import describe

TEXTS = [*reviews(["north"], 6).text, "", "great " * 100]
POOLINGS = {
    "cls": lambda states: states[0],
    "lasttoken": lambda states: states[-1],
    "max": lambda states: states.max(0).values,
    "mean": lambda states: states.mean(0),
    "mean_sqrt_len_tokens": lambda states: states.sum(0) / len(states) ** 0.5,
    "weightedmean": lambda states: (
        sum((place + 1) * row for place, row in enumerate(states)) / (len(states) * (len(states) + 1) / 2)
    ),
}


@torch.no_grad()
def embedded(folder):
    return SentenceEncoder(describe(str(folder)), load=True).eval().embed(TEXTS)


@torch.no_grad()
def token_states(folder, prefix="", most=MOST_TOKENS):
    model = transformers.AutoModelForTextEncoding.from_pretrained(folder).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokens = [tokenizer(prefix + text, truncation=True, max_length=most, return_tensors="pt") for text in TEXTS]
    return [model(each.input_ids).last_hidden_state[0] for each in tokens]


def test_every_pooling_ignores_the_padding():
    folder = write_encoder("model", {"Pooling": {"pooling_mode": list(POOLINGS)}})
    expected = [torch.cat([pool(states) for pool in POOLINGS.values()]) for states in token_states(folder)]
    torch.testing.assert_close(embedded(folder), torch.stack(expected), atol=1e-5, rtol=1e-4)


def test_a_prompt_a_limit_a_dense_layer_and_unit_length_are_the_models_own():
    dense = {"in_features": 32, "out_features": 5, "activation_function": "torch.nn.modules.activation.Tanh"}
    pooling = {"pooling_mode_max_tokens": True, "pooling_mode_mean_tokens": False, "include_prompt": False}
    folder = write_encoder("model", {"Pooling": pooling, "Dense": dense, "Normalize": {}})
    weight, bias = torch.randn(5, 32) / 9, torch.randn(5)
    save_file({"linear.weight": weight, "linear.bias": bias}, folder / "2_Dense" / "model.safetensors")
    (folder / "config_sentence_transformers.json").write_text(json.dumps({"prompts": {"Classification": "the box "}}))
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": 9}))
    pooled = torch.stack([states[3:].max(0).values for states in token_states(folder, "the box ", 9)])
    torch.testing.assert_close(embedded(folder), normalize((pooled @ weight.T + bias).tanh()))


def test_e5_gets_its_prefix_by_its_name_or_its_card():
    folder = write_encoder("e5-small-v2")
    expected = torch.stack([states.mean(0) for states in token_states(folder, "query: ")])
    torch.testing.assert_close(embedded(folder), expected)
    copy = folder.rename(folder.with_name("copy"))
    assert describe(str(copy)).config["prefix"] == ""
    (copy / "README.md").write_text("---\nlicense: mit\n---\n# E5-small-v2\n")
    assert describe(str(copy)).config["prefix"] == "query: "


def test_the_weights_alone_rebuild_it_even_where_they_are_tied():
    config = transformers.T5Config(vocab_size=len(WORDS), d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2)
    folder = write_encoder("model", config=config)
    published, expected = describe(str(folder)), torch.stack([each.mean(0) for each in token_states(folder, most=512)])
    stored = save(SentenceEncoder(published, load=True).state_dict())
    shutil.rmtree(folder)
    rebuilt = SentenceEncoder(published, load=False).eval()
    rebuilt.load_state_dict(load(stored))
    torch.testing.assert_close(rebuilt.embed(TEXTS).detach(), expected)


def test_what_cannot_be_run_faithfully_is_refused():
    with pytest.raises(InputError, match="LSTM"):
        embedded(write_encoder("recurrent", {"LSTM": {}}))
    folder = write_encoder("bare")
    (folder / "tokenizer.json").unlink()
    with pytest.raises(InputError, match="tokenizer"):
        embedded(folder)
    (folder / "config.json").write_text(json.dumps({"model_type": "vit"}))
    with pytest.raises(InputError, match="'vit'"):
        embedded(folder)


def test_batches_hold_every_text_once_and_little_padding():
    lengths = torch.randint(5, 500, (64,), generator=torch.Generator().manual_seed(0)).tolist()
    batches = list(batches_by_length(lengths, torch.device("cpu")))
    assert sorted(row for batch in batches for row in batch) == list(range(64))
    assert len(batches) < 50
    assert sum(len(batch) * max(lengths[row] for row in batch) for batch in batches) < 1.2 * sum(lengths)
