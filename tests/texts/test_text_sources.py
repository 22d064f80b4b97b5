"""Which sources are texts, and that every form of them reads alike."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.texts.sources import reviews, write_folders
from udgcli.common.errors import InputError
from udgcli.kinds.defaults import detect_settings
from udgcli.kinds.detect import detect_source
from udgcli.kinds.texts import ENGLISH_TRUNK, MULTILINGUAL_TRUNK, Texts

TABLE = reviews(rows=12)
AWKWARD = 'Très "bien", the box;\r\n\tcame  today \U0001f600'


def read(source, **given):
    """The store's rows as a table."""
    draft, samples = detect_source(source, given).source.draft(None)
    return pd.DataFrame({"site": draft.domains, "label": draft.labels, "text": list(samples.texts)})


def kind_of(table, **given):
    overrides = detect_source(table, given).overrides
    return overrides["dataset"], overrides.get("text_column")


def write_manifest(table):
    write_folders("files", table)
    paths = [f"files/{record.site}/{record.label}/{row:03}.txt" for row, record in table.iterrows()]
    table.drop(columns="text").assign(file=paths).to_csv("source.csv", index=False)


WRITERS = {
    "source.csv": lambda table: table.to_csv("source.csv", index=False),
    "source.tsv": lambda table: table.to_csv("source.tsv", sep="\t", index=False, encoding="utf-16"),
    "source.jsonl": lambda table: table.to_json("source.jsonl", orient="records", lines=True),
    "source.jsonl.gz": lambda table: table.to_json("source.jsonl.gz", orient="records", lines=True, force_ascii=False),
    "source.json": lambda table: table.to_json("source.json", orient="records", indent=2),
    "source": lambda table: write_folders("source", table),
    "source.zip": lambda table: shutil.make_archive("source", "zip", write_folders("files", table)),
    "./source.csv": write_manifest,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_form_gives_the_same_texts(name):
    long = "the box was great " * 10_000
    WRITERS[name](TABLE.assign(text=[AWKWARD, long, *TABLE.text[2:]]))
    expected = TABLE.assign(text=['Très "bien", the box; came today \U0001f600', long.strip(), *TABLE.text[2:]])
    assert sorted(read(name).to_numpy().tolist()) == sorted(expected.to_numpy().tolist())


def test_json_lines_may_nest_their_keys_and_lack_some():
    records = [{"text": row.text, "meta": {"shop": row.site}, "label": row.label} for row in TABLE.itertuples()]
    del records[0]["label"]
    records[1]["text"] += "\u2028\ud83d"
    Path("source.jsonl").write_text("\n\n".join(map(json.dumps, records)))
    found = read("source.jsonl", domain_column="meta.shop")
    pd.testing.assert_frame_equal(found, TABLE.assign(label=["", *TABLE.label[1:]]))


def test_a_tsv_file_that_quotes_nothing_keeps_its_quotation_marks():
    texts = ['"the box" was great', '"it was very broken', 'my home was 5"', *TABLE.text[3:]]
    rows = [TABLE.columns, *TABLE.assign(text=texts).to_numpy()]
    Path("source.tsv").write_text("\n".join("\t".join(row) for row in rows))
    assert list(read("source.tsv").text) == texts


def test_one_column_needs_no_quotes_around_its_commas():
    texts = [text.replace(" ", ", ", 1) for text in TABLE.text]
    Path("source.csv").write_text("\n".join(["text", *texts]))
    assert list(read("source.csv").text) == texts


def test_the_last_texts_are_no_footnotes_for_lacking_a_label():
    TABLE[["text"]].assign(label=TABLE.label[:10]).to_csv("source.csv", index=False)
    assert list(read("source.csv").text) == list(TABLE.text)


def test_a_remark_or_a_name_beside_measurements_stays_a_table():
    random = np.random.default_rng(0)
    measured = TABLE.assign(pulse=random.normal(70, 9, len(TABLE)), weight=random.normal(70, 9, len(TABLE)))
    remarks = measured.rename(columns={"text": "notes"}).assign(notes=TABLE.text.str[:35])
    names = measured.drop(columns="text").assign(name=[f"Ann de la Rue{'e' * row}" for row in range(len(TABLE))])
    assert kind_of(remarks) == kind_of(names) == ("table", None)
    assert "`text_column`" in " ".join(detect_source(remarks, {}).notes)
    assert kind_of(remarks, text_column="notes") == ("texts", "notes")
    assert kind_of(remarks.assign(notes=TABLE.text + " " + TABLE.text)) == ("texts", "notes")
    assert kind_of(remarks[["site", "label", "notes"]]) == ("texts", "notes")
    assert kind_of(measured) == ("texts", "text")
    assert kind_of(measured, ignore_columns=["text"]) == kind_of(measured, dataset="table") == ("table", None)


def test_the_remedy_for_a_table_without_features_works():
    single_words = TABLE.drop(columns="text").assign(term=[f"w{'o' * row}rd" for row in range(len(TABLE))])
    for given in ({}, {"feature_columns": ["term"]}):
        with pytest.raises(InputError, match="`text_column`"):
            read(single_words, **given)
    assert list(read(single_words, text_column="term").text) == list(single_words.term)
    assert kind_of(TABLE, feature_columns=["text"]) == ("texts", "text")


def test_a_table_of_texts_may_name_files_that_are_gone():
    table = TABLE.rename(columns={"text": "review"}).assign(file=[f"{row}.txt" for row in TABLE.index])
    table.to_csv("source.csv", index=False)
    assert list(read("source.csv").text) == list(TABLE.text)


def test_a_title_comes_before_its_body():
    titles = TABLE.text[::-1].str[:25].str.strip().to_numpy()
    assert list(read(TABLE.assign(title=titles)).text) == list(titles + " " + TABLE.text)


def test_an_empty_text_is_left_out_unless_other_columns_speak_for_it():
    table = TABLE.assign(text=[None, " ", "N/A", *TABLE.text[3:]])
    assert list(read(table).text) == list(TABLE.text[3:])
    assert list(read(table.assign(price=np.arange(len(table)) % 7 / 3)).text) == ["", "", "", *TABLE.text[3:]]


def test_only_a_long_text_that_repeats_is_a_copy():
    table = TABLE.assign(text=["great box", TABLE.text[1], *TABLE.text[2:-2], "great box", TABLE.text[1]])
    groups = detect_source(table, {}).source.draft(None)[0].groups
    assert [row for row, group in enumerate(groups) if group] == [1, len(table) - 1]


def test_a_file_that_is_no_text_is_named_or_skipped():
    write_folders("source", TABLE).joinpath("north", "good", "photo.txt").write_bytes(b"\x89\x81\0\0\0\x9d" * 99)
    with pytest.raises(InputError, match=r"photo\.txt"):
        read("source")
    assert len(read("source", skip_unreadable=True)) == len(TABLE)


@pytest.mark.parametrize(
    ("text", "trunk"),
    [
        ("Das Paket kam heute an und ist sehr gut", MULTILINGUAL_TRUNK),
        ("El paquete llegó hoy y es muy bueno", MULTILINGUAL_TRUNK),
        ("Посылка пришла сегодня и очень хорошая", MULTILINGUAL_TRUNK),
        ("包裹今天到了质量非常好", MULTILINGUAL_TRUNK),
        ("pt c/o chest pain, no SOB, hx MI", ENGLISH_TRUNK),
        ("The café in Los Angeles was very good", ENGLISH_TRUNK),
    ],
)
def test_one_site_in_another_language_calls_for_the_multilingual_encoder(text, trunk):
    own = [f"{text} {row}" for row in range(12)]
    TABLE.assign(text=[*own, *TABLE.text[12:]]).to_csv("source.csv", index=False)
    assert Texts().trunk_for(detect_settings(Path("source.csv"), {})[1].source.schema) == trunk
