import errno
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.helpers import CPU, TRAINED, make_store, make_trainer, near, read_csv, run_steps, same_state
from udgcli.common.errors import InputError, UdgError
from udgcli.kinds import open_store
from udgcli.settings import load_settings
from udgcli.stages.resolve import resolve
from udgcli.training import data
from udgcli.training.batches import BatchOrder
from udgcli.training.checkpoints import Checkpoints
from udgcli.training.discovery import is_clear, keep_names
from udgcli.training.loop import train
from udgcli.training.optimizers import rate_factor


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return make_store(tmp_path_factory.mktemp("store"))


def test_the_rate_rises_then_follows_a_cosine():
    assert [rate_factor(step, 110, 10 / 110) for step in (0, 9, 10, 60, 110)] == pytest.approx([0.1, 1, 1, 0.5, 0])


def test_a_held_rate_stays_at_its_peak_and_then_takes_the_whole_cosine():
    assert [rate_factor(step, 1000, 0, 0.1) for step in (0, 99, 100, 550, 1000)] == pytest.approx([1, 1, 1, 0.5, 0])


def test_an_epoch_sees_each_row_once_and_the_next_reshuffles():
    order = BatchOrder(0, 4, np.zeros(12, int), balanced=False)
    first, second = (np.concatenate([order.rows(step) for step in steps]) for steps in (range(3), range(3, 6)))
    assert sorted(first) == sorted(second) == list(range(12))
    assert (first != second).any()


def test_balanced_batches_give_each_domain_an_equal_share():
    domains = np.repeat([0, 1, 2], [100, 10, 1])
    order = BatchOrder(0, 8, domains, balanced=True)
    counts = np.array([np.bincount(domains[order.rows(step)]) for step in range(3)])
    assert set(counts.ravel()) == {2, 3}
    assert counts.sum(0).tolist() == [8, 8, 8]


@pytest.mark.parametrize(
    ("overrides", "shape", "expected"),
    [
        ([], (1, 29, 29), {"backbone": "strided_cnn", "augment": "general", "flip": False, "learning_rate": 3e-3}),
        (["dataset=images"], (3, 64, 64), {"backbone": "edge_cnn", "augment": "photo-mild", "flip": True}),
        (["dataset=images", "backbone=strided_cnn4"], (3, 64, 64), {"augment": "photo"}),
        (["dataset=images", "pretrained=true", "backbone=resnet50"], (3, 96, 96), {"learning_rate": 1e-4}),
        (["dataset=images", "pretrained=true"], (3, 96, 96), {"backbone": "resnet18.a1_in1k", "learning_rate": 1e-3}),
        (["dataset=table"], (70,), {"backbone": "mlp", "augment": "table-drift", "precision": "float32"}),
        (["epochs=5", "batch_size=32"], (1, 29, 29), {"steps": 15, "batch_size": 32}),
        (["epochs=5"], (1, 29, 29), {"steps": 5, "batch_size": 100}),
    ],
)
def test_auto_follows_the_data(overrides, shape, expected):
    assert expected.items() <= resolve(load_settings(None, overrides), shape, 100, CPU).as_dict().items()


def test_rows_read_ahead_from_the_memory_map_give_the_same_weights(store, monkeypatch):
    resident = make_trainer(store, "domclp")
    monkeypatch.setattr(data, "RESIDENT_BYTES", 0)
    mapped = make_trainer(store, "domclp")
    for trainer in (resident, mapped):
        run_steps(trainer)
    assert mapped.data._ahead is not None
    assert same_state(resident.method, mapped.method)


def test_the_monitor_is_recorded_and_changes_nothing(store):
    watched, unwatched = (make_trainer(store, "scl", "steps=10") for _ in range(2))
    train(watched, "", monitor=lambda: float(torch.rand(()))).write(Path("history.csv"), 3)
    last = run_steps(unwatched)
    rows = read_csv("history.csv")
    assert same_state(watched.method, unwatched.method)
    assert [row["step"] for row in rows if row["validation_knn"]] == ["2", "4", "6", "8", "10"]
    assert float(rows[-1]["hsic"]) == near(last["hsic"], rel=1e-4)


def test_a_nan_names_its_step_and_keeps_the_last_good_checkpoint(store, tmp_path):
    trainer = make_trainer(store, "simclr", "checkpoint_seconds=0")
    learn = trainer.learn
    trainer.learn = lambda batch: (batch.views.fill_(torch.nan) if batch.step == 3 else None, learn(batch))[1]
    with pytest.raises(InputError, match=r"NaN or infinite at step 4\. Lower `learning_rate`"):
        train(trainer, "", Checkpoints(tmp_path))
    state = Checkpoints(tmp_path).load()
    assert state["history"]["steps"] == 3
    assert all(tensor.isfinite().all() for tensor in state["trainer"]["method"].values())


@pytest.mark.parametrize(
    "damage",
    [lambda content: content[:999], lambda content: content[:99_999] + b"x" * 8 + content[100_007:], lambda _: b""],
    ids=["cut off", "changed bytes", "empty"],
)
def test_a_damaged_checkpoint_costs_only_the_steps_since_the_one_before(damage, store, tmp_path, capsys):
    unbroken, resumed = (make_trainer(store, "moco", "checkpoint_seconds=0") for _ in range(2))
    checkpoints = Checkpoints(tmp_path)
    train(unbroken, "", checkpoints)
    checkpoints.latest.write_bytes(damage(checkpoints.latest.read_bytes()))
    train(resumed, "run", checkpoints)
    printed = capsys.readouterr().err
    assert "latest.pt is damaged" in printed
    assert "Resuming run at step 5" in printed
    assert same_state(unbroken.method, resumed.method)


def test_a_full_disk_is_explained_and_keeps_the_checkpoint(tmp_path, monkeypatch):
    def fill_up(path, _):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    checkpoints = Checkpoints(tmp_path)
    checkpoints.save({"step": 1})
    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(UdgError, match=r"No space left on device.*Free some space"):
        checkpoints.save({"step": 2})
    assert checkpoints.load()["step"] == 1
    assert list(tmp_path.iterdir()) == [checkpoints.latest]


class HostReads(TorchDispatchMode):
    """Records the operations that would make the host wait for a GPU."""

    WAITING = ("_local_scalar_dense", "nonzero", "unique", "masked_select", "equal", "bincount")

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.__name__
        has_mask = name.startswith("index.") and any(
            index is not None and index.dtype == torch.bool for index in args[1]
        )
        if has_mask or name.lstrip("_").startswith(tuple(word.lstrip("_") for word in self.WAITING)):
            self.seen.add(name)
        return operation(*args, **(kwargs or {}))


@pytest.mark.parametrize("method", TRAINED)
def test_a_step_reads_no_value_back_from_the_device(method, store):
    trainer = make_trainer(store, method, "steps=10", "domclp.cluster_steps=50")
    run_steps(trainer, stop=8)
    with HostReads() as reads:
        trainer.step(8)
    assert reads.seen == set()


def test_a_point_equally_far_from_all_centres_is_an_outlier():
    distances = torch.tensor([[2.0, 2.0, 2.0], [1.0, 1.1, 9.0], [1.0, 5.0, 9.0]])
    assert is_clear(distances, 0, "farthest").tolist() == [False, True, True]
    assert is_clear(distances, 0.5, "second").tolist() == [False, False, True]


def test_new_clusters_keep_the_earlier_numbers():
    assert keep_names(np.array([2, 2, 0, 0, 1, 0]), np.array([0, 0, 1, 1, 2, 2]), 3).tolist() == [0, 0, 1, 1, 2, 1]


@pytest.mark.parametrize("features", ["style", "backbone"])
def test_discovery_finds_plain_domains_without_their_labels(features, tmp_path):
    trainers = []
    for name, sizes in (("labelled", (24, 24, 24)), ("pooled", (48, 24))):
        make_store(tmp_path / name, sizes)
        samples = np.load(tmp_path / name / "samples.npy", mmap_mode="r+")
        samples //= 8
        samples[:24, :, ::2] += 200
        samples[24:, :, :, ::2] += 200
        changes = "discover_domains=2", f"discovery_features={features}"
        trainers.append(make_trainer(open_store(tmp_path / name), "scl", *changes, target=f"d{len(sizes) - 1:02}"))
        run_steps(trainers[-1])
    found = trainers[0].data.domains
    assert found.tolist() == [found[0]] * 16 + [1 - found[0]] * 16
    assert same_state(trainers[0].method, trainers[1].method)
