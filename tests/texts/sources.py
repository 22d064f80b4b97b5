"""Made-up reviews, and a tiny sentence encoder with random weights that knows their words."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

TELLING = {"bad": ["awful", "broken", "useless"], "good": ["great", "lovely", "superb"]}
FILLERS = ["the", "it", "was", "and", "very", "this", "thing", "box", "came", "today", "for", "my", "home", "with"]
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "query", ":", *FILLERS, *TELLING, *TELLING["bad"], *TELLING["good"]]
MOST_TOKENS = 24


def reviews(sites=("north", "south", "west"), rows=30):
    """Each holds four words that tell its class."""
    random, records = np.random.default_rng([ord(letter) for letter in "".join(sites)]), []
    for site in sites:
        for row in range(rows):
            label = list(TELLING)[row % 2]
            words = [*random.choice(TELLING[label], 4), *random.choice(FILLERS, random.integers(4, 10))]
            records.append({"site": site, "label": label, "text": " ".join(random.permutation(words))})
    return pd.DataFrame(records)


def write_folders(folder, table):
    for row, record in table.iterrows():
        path = Path(folder, record.site, record.label, f"{row:03}.txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(record.text, encoding="utf-8")
    return Path(folder)


def write_encoder(folder, modules=None, config=None):
    """`modules` maps the kinds of sentence-transformers' modules to their settings."""
    folder = Path(folder).absolute()
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    config = config or transformers.BertConfig(vocab_size=len(WORDS), max_position_embeddings=MOST_TOKENS, **sizes)
    torch.manual_seed(0)
    transformers.AutoModelForTextEncoding.from_config(config).save_pretrained(folder)
    tokenizer = Tokenizer(models.WordPiece({word: place for place, word in enumerate(WORDS)}, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    marks = [("[CLS]", 2), ("[SEP]", 3)]
    tokenizer.post_processor = processors.TemplateProcessing(single="[CLS] $A [SEP]", special_tokens=marks)
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]").save_pretrained(folder)
    listed = [{"path": "", "type": "sentence_transformers.models.Transformer"}]
    for number, (kind, settings) in enumerate((modules or {}).items(), 1):
        listed.append({"path": f"{number}_{kind}", "type": f"sentence_transformers.models.{kind}"})
        (folder / f"{number}_{kind}").mkdir(exist_ok=True)
        (folder / f"{number}_{kind}" / "config.json").write_text(json.dumps(settings))
    if modules:
        (folder / "modules.json").write_text(json.dumps(listed))
    return folder
