"""Passes stored models from one release of transformers to another. scripts/check-lowest runs it.

python -m tests.networks.exchange write|read FOLDER
"""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import transformers
from safetensors.torch import save_file

import udgcli
from tests.helpers import udg, write_images
from tests.networks.tiny import SIZE, TRANSFORMERS, tiny_encoder, with_names_in_memory, write_tiny_model
from udgcli.encoders.encoder import Encoder
from udgcli.encoders.spec import EncoderSpec

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 3, SIZE, SIZE), dtype=np.uint8)


def features(encoder):
    return next(encoder.embed(PIXELS))["backbone"]


def write():
    Path("release").write_text(transformers.__version__)
    for kind in TRANSFORMERS:
        encoder = tiny_encoder(Path("model"), kind)
        Path(f"{kind}.json").write_text(encoder.spec.model_dump_json())
        encoder.save(Path(f"{kind}.safetensors"))
        save_file(with_names_in_memory(encoder), f"{kind}-format2.safetensors")
        np.save(kind, features(encoder))
        shutil.rmtree("model")
    write_images("images"), write_tiny_model(Path("model"))
    udg("fit", "images", "--to", "bundle", "-S", "backbone=./model", "-S", "steps=3")
    np.save("bundle", udgcli.load_bundle("bundle").predict("images")["confidence"].to_numpy(float))
    for folder in ("model", ".udg"):
        shutil.rmtree(folder)


def read():
    release = Path("release").read_text()
    assert release != transformers.__version__, "The same release wrote these models."
    for kind in TRANSFORMERS:
        spec = EncoderSpec.model_validate_json(Path(f"{kind}.json").read_text())
        for file in (f"{kind}.safetensors", f"{kind}-format2.safetensors"):
            found = features(Encoder.load(spec, Path(file), ""))
            np.testing.assert_allclose(found, np.load(f"{kind}.npy"), atol=1e-3, err_msg=file)
    confidence = udgcli.load_bundle("bundle").predict("images")["confidence"].to_numpy(float)
    np.testing.assert_allclose(confidence, np.load("bundle.npy"), atol=1e-3)
    print(f"transformers {transformers.__version__} reads what {release} wrote.")


if __name__ == "__main__":
    action, folder = sys.argv[1:]
    Path(folder).mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    {"write": write, "read": read}[action]()
