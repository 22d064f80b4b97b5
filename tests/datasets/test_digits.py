import gzip
import struct
import threading
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from PIL import Image

from udgcli.common.errors import InputError
from udgcli.kinds import open_store
from udgcli.kinds.images import mnist
from udgcli.kinds.images.digits import MNIST_C
from udgcli.settings import load_settings
from udgcli.stages.prepare import prepare_store


def write_idx(folder, count=400):
    """Digits that are one bright pixel near the top, in the middle."""
    folder.mkdir(exist_ok=True)
    images = np.zeros((count, 28, 28), np.uint8)
    images[:, 3, 14] = 255
    (folder / f"{mnist.IMAGES}.gz").write_bytes(
        gzip.compress(struct.pack(">4I", 2051, count, 28, 28) + images.tobytes())
    )
    labels = bytes(number % 10 for number in range(count))
    (folder / f"{mnist.LABELS}.gz").write_bytes(gzip.compress(struct.pack(">2I", 2049, count) + labels))
    return folder


def prepare(folder, *overrides):
    return prepare_store(load_settings(None, ["digits=full", *overrides]), folder)


def assert_dealt(store, train):
    index = store.index
    assert len(set(index.ids)) == len(index.ids)
    sizes = Counter(zip(index.domain, index.split, strict=True))
    assert sizes == {(domain, split): size for domain in range(4) for split, size in
                     {"train": train, "validation": train // 8, "test": train // 8}.items()}  # fmt: skip
    assert len(set(zip(index.domain, index.split, index.label, strict=True))) == 4 * 3 * 10


def test_the_embedded_digits_form_four_disjoint_domains(digit_store):
    assert digit_store.samples.shape == (5000, 1, 29, 29)
    assert_dealt(digit_store, 1000)
    labels = mnist.embedded_digits()[1]
    np.testing.assert_array_equal(digit_store.index.label, labels[np.array(digit_store.index.ids, int)])


def test_all_real_digits_are_dealt_as_in_the_paper(real_data, tmp_path):
    assert_dealt(prepare(tmp_path, f"source={real_data / 'mnist'}"), 12_000)


def test_each_style_does_what_its_name_says():
    random, bright = np.random.default_rng(0), Image.new("L", (29, 29), 200)
    assert np.unique(MNIST_C["solarized"](bright, random)).tolist() == [55]
    assert len(np.unique(MNIST_C["posterized"](Image.linear_gradient("L"), random))) == 4
    # With each corner moved inward by an eighth on average, (3/4)^2 of the picture is left.
    areas = [np.mean(MNIST_C["warped"](bright, random)) / 200 for _ in range(200)]
    assert np.mean(areas) == pytest.approx(0.5625, abs=0.02)


def test_rotated_domains_turn_clockwise(tmp_path):
    store = prepare(tmp_path / "out", f"source={write_idx(tmp_path / 'idx')}", "dataset=rotated-mnist", "angles=[0,90]")
    upright, turned = (store.samples[store.rows([name])[0], 0] for name in ("0", "90"))
    np.testing.assert_array_equal(turned, np.rot90(upright, -1))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-30], "cut off"),
        (lambda content: gzip.decompress(content)[:-30], "cut off"),
        (lambda content: gzip.decompress(content)[:9], "cut off"),
        (lambda _: b"<html>Not found</html>", "not an MNIST idx file"),
    ],
)
def test_a_damaged_idx_file_is_named_and_the_earlier_store_stays(damage, message, tmp_path):
    source = write_idx(tmp_path / "idx")
    earlier = prepare(tmp_path / "out", f"source={source}")
    path = source / f"{mnist.IMAGES}.gz"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=f"{mnist.IMAGES}.gz is {message}"):
        prepare(tmp_path / "out", f"source={source}")
    assert open_store(tmp_path / "out").meta == earlier.meta
    assert len(open_store(tmp_path / "out").samples) == 400


def test_a_source_is_never_silently_ignored(tmp_path):
    with pytest.raises(InputError, match="would not read it"):
        prepare(tmp_path / "out", f"source={write_idx(tmp_path / 'idx')}", "digits=embedded")


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    folder = write_idx(tmp_path / "served")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(mnist, "MIRRORS", (f"http://127.0.0.1:{server.server_port}/",))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder / f"{mnist.IMAGES}.gz"
        server.shutdown()


def test_a_download_is_kept_for_the_next_time(mirror, tmp_path):
    first = prepare(tmp_path / "first")
    mirror.unlink()
    assert prepare(tmp_path / "second").meta == first.meta


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_text("<html>"),
        lambda path: path.write_bytes(path.read_bytes()[:99]),
    ],
    ids=["404", "a page", "half a file"],
)
def test_a_failed_download_leaves_nothing_and_asks_for_a_local_copy(damage, mirror, tmp_path):
    damage(mirror)
    with pytest.raises(InputError, match=r"Could not download MNIST.*set `source`"):
        prepare(tmp_path / "out")
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert not (tmp_path / "out").exists()
