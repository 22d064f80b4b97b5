"""Small made-up data for the manual's walk-throughs. Every kind has several training sites and a new one."""

import csv
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from udgcli.common.errors import InputError, some
from udgcli.common.files import check_writable

Row = dict[str, Any]

CONTENTS = {
    "patients.csv": "A table of patients at four hospitals. Some have no diagnosis.",
    "new_site.csv": "Patients of a fifth hospital.",
    "photos": "Pictures of shapes from three sites, without labels.",
    "sorted_photos": "The same pictures, in a folder for each class.",
    "new_photos": "Pictures from a fourth site.",
    "recordings.csv": "Recordings of a motion sensor that five people wore.",
    "new_recordings.csv": "Recordings of a sixth person.",
    "reviews.csv": "Reviews from three shops. Most have no label.",
    "new_reviews.csv": "Reviews from a fourth shop.",
    "molecules.csv": "Molecules whose solubility three laboratories measured.",
    "new_molecules.csv": "Molecules of a fourth laboratory.",
}
DISCLAIMER = "All of this data is made up. Scores on it say nothing about real data."

# How many samples each site has.
PATIENTS, PHOTOS, RECORDINGS, REVIEWS, MOLECULES = 120, 21, 24, 60, 50

GAUGE_ERRORS = {"north": 0, "south": -13, "east": 11, "west": 2, "harbour": 22}
"""How much too high each hospital measures blood pressure."""
SHAPES = {"circle": 60, "square": 4, "triangle": 3}
"""The number of corners that each is drawn with."""
LOOKS = {
    "paper": ((245, 240, 225), (40, 40, 60)),
    "night": ((20, 25, 60), (250, 220, 90)),
    "grass": ((90, 160, 80), (250, 250, 250)),
    "sand": ((225, 190, 130), (170, 40, 40)),
}
"""Each site's colours of the ground and of the shape."""
ACTIVITIES = {"walking": (1.9, 1.0), "running": (2.6, 1.4), "cycling": (1.4, 0.8)}
"""Each one's beats in a second, and their strength."""
PRODUCTS = {
    "books": ("novel", "cookbook", "atlas", "biography"),
    "kitchen": ("kettle", "toaster", "blender", "saucepan"),
    "music": ("album", "guitar", "speaker", "turntable"),
    "garden": ("spade", "hose", "lawnmower", "deckchair"),
}
OPENINGS = ("I bought this {}", "We ordered the {}", "My sister gave me this {}", "The {} came")
OCCASIONS = ("last week", "in the spring", "a year ago", "for my birthday", "on Monday")
OPINIONS = {
    "positive": ("I love it", "it is excellent", "it was worth every penny", "I have no complaints", "it is not bad"),
    "negative": ("I hate it", "it is dreadful", "it was a waste of money", "I sent it back", "it is not good"),
}
# Parts of a SMILES string, each with what it adds to the solubility.
CHAIN_LINKS = {"C": -0.5, "CC": -1.0, "CO": 0.3, "C(O)": 0.6, "C(C)": -0.9, "C(Cl)": -1.2, "C(N)": 0.5}
CHAIN_ENDS = {"C": -0.5, "CO": 0.8, "C(=O)O": 0.9, "c1ccccc1": -1.8, "c1ccncc1": -0.4}


def write_demo(folder: Path) -> None:
    """Write what CONTENTS lists, and a README.txt. Nothing that is already in the folder is replaced."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the demo.")
    names = [*CONTENTS, "README.txt"]
    if taken := [name for name in names if os.path.lexists(folder / name)]:
        raise InputError(f"{folder} already holds {some(taken, 3)}. Choose another folder.")
    check_writable(folder, "Choose another folder.")
    with TemporaryDirectory(dir=folder) as partial:
        _write_files(Path(partial))
        for name in names:
            Path(partial, name).rename(folder / name)


def _write_files(folder: Path) -> None:
    tables = [
        (_patients, "patients.csv", "new_site.csv", list(GAUGE_ERRORS)),
        (_recordings, "recordings.csv", "new_recordings.csv", ["ada", "ben", "cleo", "dev", "eva", "finn"]),
        (_reviews, "reviews.csv", "new_reviews.csv", list(PRODUCTS)),
        (_molecules, "molecules.csv", "new_molecules.csv", ["basel", "kyoto", "lagos", "quito"]),
    ]
    for make_rows, training_name, new_name, (*sites, new_site) in tables:
        random = np.random.default_rng(0)
        _write_csv(folder / training_name, [row for site in sites for row in make_rows(site, False, random)])
        _write_csv(folder / new_name, list(make_rows(new_site, True, random)))
    _write_photos(folder, np.random.default_rng(0))
    lines = [DISCLAIMER, "", *(f"{name}: {content}" for name, content in CONTENTS.items()), ""]
    (folder / "README.txt").write_text("\n".join(lines), encoding="utf-8")


def _write_csv(path: Path, rows: Sequence[Row]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def _patients(site: str, is_new: bool, random: Generator) -> Iterator[Row]:
    """Age, smoking, blood pressure and cholesterol cause the illness. Sex and heart rate play no part."""
    usual_age = random.normal(56, 4)
    for number in range(1, PATIENTS + 1):
        age, pressure, cholesterol = random.normal([usual_age, 132, 5.4], [10, 15, 0.9])
        smokes = random.random() < 0.3
        risk = (age - 56) / 9 + (pressure - 132) / 8 + (cholesterol - 5.4) / 0.9 + (1.2 if smokes else -0.5)
        diagnosis = "ill" if risk + random.logistic(0, 0.7) > 0 else "healthy"
        yield {
            "patient": f"{site[0].upper()}{number:03}",
            "site": site,
            "age": round(age),
            "sex": random.choice(["F", "M"]),
            "smoker": "yes" if smokes else "no",
            "pressure": round(pressure + GAUGE_ERRORS[site]),
            "cholesterol": round(cholesterol, 1) if random.random() < 0.95 else "",
            "heart_rate": round(random.normal(72, 9)),
            "diagnosis": diagnosis if is_new or random.random() < 0.85 else "",
        }


def _recordings(site: str, is_new: bool, random: Generator) -> Iterator[Row]:
    """A long table. Each person has a pace of their own, and wears the sensor at another angle."""
    pace, tilt = random.uniform(0.88, 1.12), random.uniform(0.3, 1.2)
    for number in range(RECORDINGS):
        activity = list(ACTIVITIES)[number % len(ACTIVITIES)]
        beats, strength = ACTIVITIES[activity] * random.uniform(0.88, 1.12, 2)
        times = np.arange(random.integers(80, 100)) / 25
        wave = strength * np.sin(2 * np.pi * (beats * pace * times + random.random()))
        values = np.outer(wave, [np.cos(tilt), np.sin(tilt)]) + random.normal(0, 0.25, (len(times), 2))
        for time, (x, y) in zip(times, values.round(3), strict=True):
            recording = f"{site}-{number + 1:02}"
            yield {"recording": recording, "site": site, "label": activity, "time": time, "acc_x": x, "acc_y": y}


def _reviews(site: str, is_new: bool, random: Generator) -> Iterator[Row]:
    for number in range(REVIEWS):
        label = list(OPINIONS)[number % len(OPINIONS)]
        opening = random.choice(OPENINGS).format(random.choice(PRODUCTS[site]))
        text = f"{opening} {random.choice(OCCASIONS)}, and {random.choice(OPINIONS[label])}."
        yield {"site": site, "label": label if is_new or number < 20 else "", "text": text}


def _molecules(site: str, is_new: bool, random: Generator) -> Iterator[Row]:
    """Short chains, whose solubility is the sum over their parts, plus the laboratory's own error."""
    offset = random.normal(0, 0.2)
    for number in range(1, MOLECULES + 1):
        links, end = random.choice(list(CHAIN_LINKS), random.integers(2, 6)), random.choice(list(CHAIN_ENDS))
        solubility = sum(CHAIN_LINKS[link] for link in links) + CHAIN_ENDS[end] + random.normal(offset, 0.3)
        smiles = "".join(links) + end
        yield {"name": f"{site}-{number:02}", "site": site, "smiles": smiles, "solubility": round(solubility, 2)}


def _write_photos(folder: Path, random: Generator) -> None:
    *_, new_site = LOOKS
    for site in LOOKS:
        shapes = random.permutation(np.resize(list(SHAPES), PHOTOS))
        for number, shape in enumerate(shapes, 1):
            places = [folder / "photos" / site, folder / "sorted_photos" / site / shape]
            if site == new_site:
                places = [folder / "new_photos" / shape]
            picture = _draw(shape, site, random)
            for place in places:
                place.mkdir(parents=True, exist_ok=True)
                picture.save(place / f"{number:02}.png")


def _draw(shape: str, site: str, random: Generator) -> Image.Image:
    """It is drawn large and then shrunk, which smooths its edges."""
    ground, pen = LOOKS[site]
    picture = Image.new("RGB", (256, 256), ground)
    x, y, radius = random.integers([100, 100, 60], [156, 156, 95]).tolist()
    ImageDraw.Draw(picture).regular_polygon((x, y, radius), SHAPES[shape], int(random.integers(-15, 16)), fill=pen)
    pixels = np.asarray(picture.reduce(4)) + random.normal(0, 5, (64, 64, 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
