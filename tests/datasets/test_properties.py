"""Seeded searches for a file that the readers misread or crash on."""

import csv
import io

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.datasets.generated import encoded, index_of, noise, prepare, prepare_text, read_new, write_tree, write_zip
from udgcli.common.errors import InputError
from udgcli.datasets.names import fold, tidy
from udgcli.datasets.tables.codes import CODES

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
NAMES = st.text("abNA01é東 ,;\"'=$-", min_size=1, max_size=6).map(tidy).filter(bool)
NUMBERS = st.none() | st.integers(-(10**9), 10**9).map(lambda cents: cents / 100).filter(lambda x: x not in CODES)


@quick
@given(
    sites=st.lists(NAMES, min_size=1, max_size=4, unique_by=fold),
    rows=st.lists(st.tuples(NUMBERS, NUMBERS), max_size=8),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), (" ", ","), ("'", ".")]),
    missing=st.sampled_from(["", "?", "NA", "NaN", "-"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from([[], [["Results"], []]]),
)
def test_any_dialect_gives_the_numbers_written(
    tmp_path_factory, sites, rows, separator, marks, missing, encoding, ending, title
):
    def spell(value):
        return missing if value is None else f"{value:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]})

    rows = [(0.5, 1.25), *rows]
    domains = [sites[row % len(sites)] for row in range(len(rows))]
    body = [[site, *map(spell, row)] for site, row in zip(domains, rows, strict=True)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows([*title, ["site", "x", "y"], *body])
    folder = tmp_path_factory.mktemp("dialect")
    store = prepare_text(folder, text.getvalue().encode(encoding))
    np.testing.assert_array_equal(store.samples, np.array(rows, float).astype(np.float32))
    assert [domain for domain, _, _ in index_of(store).values()] == domains
    assert read_new(store, folder / "table.csv")[1].tobytes() == store.samples.tobytes()


def prepared_or_refused(read):
    try:
        store = read()
    except InputError as error:
        return str(error).endswith(".")
    return len(store.samples) == len(store.index.ids) > 0 and not np.isinf(store.samples).any()


@settings(quick, max_examples=200)
@given(st.lists(st.sampled_from([*',,,;\t\n\n\n"# .-%e$a12', "site", "label", "NA", "\0", "\r", "٣"]), max_size=30))
def test_any_text_is_prepared_or_refused(tmp_path_factory, pieces):
    assert prepared_or_refused(lambda: prepare_text(tmp_path_factory.mktemp("text"), "".join(pieces)))


@quick
@given(
    image_format=st.sampled_from(["PNG", "JPEG", "TIFF", "WEBP", "zip"]),
    place=st.integers(0, 900),
    byte=st.binary(max_size=2),
)
def test_a_damaged_image_or_zip_is_prepared_or_refused(tmp_path_factory, image_format, place, byte):
    folder = tmp_path_factory.mktemp("damage")
    if image_format == "zip":
        source = path = write_zip(folder / "x.zip", {"1.png": encoded(noise("1", 2))})
    else:
        source = write_tree(folder / "source", {"1.png": encoded(noise("1"), image_format)})
        path = source / "1.png"
    content = path.read_bytes()
    place %= len(content)
    path.write_bytes(content[:place] + byte + content[place + 1 :])
    assert prepared_or_refused(lambda: prepare(source))


@quick
@given(
    mode=st.sampled_from(["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "I;16", "F"]),
    size=st.tuples(st.integers(1, 70), st.integers(1, 70)),
    channels=st.sampled_from(["auto", 1, 3]),
)
def test_any_mode_and_shape_reads_again_to_the_same_bytes(tmp_path_factory, mode, size, channels):
    image = noise(mode).resize(size)
    image = Image.fromarray(np.array(image)[..., 0].astype("u2") * 16) if mode == "I;16" else image.convert(mode)
    source = write_tree(tmp_path_factory.mktemp("mode") / "source", {"1.tif": encoded(image, "TIFF")})
    store = prepare(source, channels=channels)
    assert read_new(store, source)[1].tobytes() == read_new(store, [image])[1].tobytes() == store.samples.tobytes()
