"""What must hold for each line of the registry."""

import csv
import shutil

import numpy as np
import pytest
import torch

from tests.helpers import CPU, TRAINED, make_learner, make_store, make_trainer, run_steps, same_state
from udgcli.common.errors import InputError
from udgcli.evaluation.evaluator import Evaluator
from udgcli.kinds import open_store
from udgcli.settings import Settings, load_settings
from udgcli.settings.methods import METHODS
from udgcli.settings.schema import SECTIONS, flatten
from udgcli.stages.dependencies import of_pretrain
from udgcli.training.checkpoints import Checkpoints
from udgcli.training.trainer import Trainer

DOMAIN_AWARE = [name for name in TRAINED if METHODS[name].uses_domains]
VARIANTS = [
    ("simclr", "simclr.version=2"),
    ("moco", "moco.version=1"),
    ("adco", "adco.symmetric=true"),
    ("brad", "brad.bridge=canny"),
    ("brad", "brad.edge_error=absolute"),
    ("dn2a", "dn2a.cross_domain_negatives=false"),
    ("ssrl-md", "ssrl-md.pretext=rotation"),
    ("domclp", "domclp.pmix_form=cosine"),
    ("domclp", "domclp.pmix_weight=0"),
    ("swav", "swav.queue=0"),
    ("swav", "optimizer=sgd"),
    ("ddm", "optimizer=adam"),
    ("scl", "augment=randaugment"),
    ("scl", "augment=randaugment-domclp"),
    ("swav", "optimizer=muon"),
    ("scl", "learning_rate_hold=0.5"),
    ("scl", "normalize=none"),
    ("domclp", "domclp.keep_anchor=true"),
]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return make_store(tmp_path_factory.mktemp("store"))


def assert_trains(trainer):
    before = [parameter.clone() for parameter in trainer.method.backbone.parameters()]
    names = None
    for step in range(trainer.settings.steps):
        terms = trainer.step(step)
        assert list(terms) == (names := names or list(terms))
        assert all(term.isfinite() for term in terms.values()), terms
        assert all(tensor.grad.isfinite().all() for tensor in trainer.method.parameters() if tensor.grad is not None)
    assert not all(map(torch.equal, before, trainer.method.backbone.parameters()))


@pytest.mark.parametrize(
    "sizes", [(20,), (8, 7, 1), (2,) * 40, (2,)], ids=["one domain", "a lone row", "40 domains", "two rows"]
)
@pytest.mark.parametrize("method", TRAINED)
def test_losses_and_gradients_are_finite(method, sizes, tmp_path):
    assert_trains(make_trainer(make_store(tmp_path, sizes), method, "steps=3"))


@pytest.mark.parametrize("method", TRAINED)
def test_identical_rows_at_a_low_temperature_in_half_precision_stay_finite(method, tmp_path):
    make_store(tmp_path)
    np.load(tmp_path / "samples.npy", mmap_mode="r+")[:24] = 0
    cold = [f"{key}=0.01" for key in flatten(Settings().as_dict()) if "temperature" in key or "tau" in key]
    assert_trains(make_trainer(open_store(tmp_path), method, "steps=3", "precision=bfloat16", *cold))


@pytest.mark.parametrize(("method", "change"), VARIANTS)
def test_each_variant_trains_and_differs_from_the_default(method, change, store):
    variant, default = make_trainer(store, method, change), make_trainer(store, method)
    assert_trains(variant)
    run_steps(default)
    assert not same_state(variant.method.backbone, default.method.backbone)


@pytest.mark.parametrize("method", TRAINED)
def test_a_table_trains_or_is_refused_with_the_reason(method, tmp_path):
    table = make_store(tmp_path, shape=(6,))
    if METHODS[method].images_only:
        with pytest.raises(InputError, match=f"{method} cannot run on a table: it"):
            make_trainer(table, method)
    else:
        assert_trains(make_trainer(table, method))


@pytest.mark.parametrize(
    ("method", "discover"), [*((name, 0) for name in TRAINED), *((name, 2) for name in DOMAIN_AWARE)]
)
def test_a_checkpoint_holds_all_state(method, discover, store, tmp_path):
    changes = "steps=8", f"discover_domains={discover}", "discovery_interval=0.4"
    unbroken, resumed = (make_trainer(store, method, *changes) for _ in range(2))
    run_steps(unbroken, stop=5)
    Checkpoints(tmp_path).save(unbroken.state_dict())
    assert run_steps(unbroken, start=5)["loss"].isfinite()
    torch.manual_seed(123)
    resumed.load_state_dict(Checkpoints(tmp_path).load())
    run_steps(resumed, start=5)
    assert same_state(unbroken.method, resumed.method)


@pytest.mark.parametrize("method", TRAINED)
def test_the_seed_alone_decides_the_weights(method, store):
    trainers = []
    for noise, seed in enumerate((0, 0, 1)):
        torch.manual_seed(noise)
        trainers.append(make_trainer(store, method, "steps=3", seed=seed))
        run_steps(trainers[-1])
    assert same_state(trainers[0].method, trainers[1].method)
    assert not same_state(trainers[0].method, trainers[2].method)


@pytest.mark.parametrize("shape", [(1, 16, 16), (6,)], ids=["images", "table"])
@pytest.mark.parametrize("method", METHODS)
def test_the_targets_contents_change_no_weight_and_no_source_score(method, shape, tmp_path):
    if len(shape) == 1 and METHODS[method].images_only:
        pytest.skip("not a method for tables")
    original = make_store(tmp_path / "a", shape=shape)
    shutil.copytree(original.path, tmp_path / "b")
    target = original.rows(["d00"])
    np.load(tmp_path / "b" / "samples.npy", mmap_mode="r+")[target] = 200
    with (tmp_path / "b" / "index.csv").open("r+", newline="") as file:
        rows = [
            [key, domain, "b" if domain == "d00" else label, split] for key, domain, label, split in csv.reader(file)
        ]
        file.seek(0)
        csv.writer(file).writerows(rows)

    outcomes = []
    for store in (original, open_store(tmp_path / "b")):
        settings = load_settings(None, [f"dataset={store.meta.dataset}", "steps=3", "label_fractions=[0.5]", "folds=1"])
        model = make_learner(method, settings, store, "d00", 0, CPU)
        if METHODS[method].trains:
            run_steps(Trainer(model, store.samples, CPU))
        (layers,) = model.encoder().embed(store.samples)
        result = Evaluator(store, "d00", 0, settings).evaluate({"projection": layers["projection"]}, "")
        source_scores = [row for row in result.scores if row["role"] != "ood"]
        outcomes.append((model.method, model.spec, source_scores, result.regularisation, result.diagnostics))
    assert same_state(outcomes[0][0], outcomes[1][0])
    assert outcomes[0][2]
    assert outcomes[0][1:] == outcomes[1][1:]


@pytest.mark.parametrize("method", [name for name in TRAINED if name not in DOMAIN_AWARE])
def test_a_method_listed_as_blind_to_domains_is(method, tmp_path):
    trainers = [
        make_trainer(make_store(tmp_path / str(len(sizes)), sizes), method, "steps=2") for sizes in ((48,), (24, 24))
    ]
    for trainer in trainers:
        run_steps(trainer)
    assert same_state(trainers[0].method, trainers[1].method)


@pytest.mark.parametrize("section", SECTIONS)
def test_a_methods_own_setting_retrains_that_method_alone(section):
    key, value = next(item for item in flatten(Settings().as_dict()).items() if item[0].startswith(f"{section}."))
    changed = load_settings(None, [f"{key}={value / 2}"])
    assert [name for name in METHODS if of_pretrain(changed, name) != of_pretrain(Settings(), name)] == [section]


@pytest.mark.parametrize("method", TRAINED)
def test_a_method_reads_no_other_methods_settings(method, store):
    own = of_pretrain(Settings(), method)["settings"]
    scl = ("lambda1", "lambda2", "tau_s", "tau_d")
    defaults = {key: value for key, value in flatten(Settings().as_dict()).items() if "." in key or key in scl}
    others = [f"{key}={value / 2}" for key, value in defaults.items() if key not in own and isinstance(value, float)]
    trainers = [make_trainer(store, method, "steps=3", *changes) for changes in ([], others)]
    for trainer in trainers:
        run_steps(trainer)
    assert same_state(trainers[0].method, trainers[1].method)
