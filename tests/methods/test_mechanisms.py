"""Each method's own mechanism."""

import numpy as np
import pytest
import torch
from sklearn.cluster import KMeans
from torch.nn.functional import normalize

from tests.helpers import make_store, make_trainer, near, run_steps, same_state
from udgcli.common.errors import InputError
from udgcli.methods.parts import kmeans as kmeans_module
from udgcli.methods.parts.kmeans import kmeans
from udgcli.methods.parts.queue import Queue
from udgcli.methods.parts.style import randomise_content, randomise_style
from udgcli.methods.ssrl_md import domain_partners


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return make_store(tmp_path_factory.mktemp("store"))


def reached(term, method):
    """The names of the parameters that get a gradient from one term."""
    named = {name: tensor for name, tensor in method.named_parameters() if tensor.requires_grad}
    gradients = torch.autograd.grad(term, list(named.values()), retain_graph=True, allow_unused=True)
    return {
        name: gradient
        for name, gradient in zip(named, gradients, strict=True)
        if gradient is not None and gradient.any()
    }


def owners(term, method):
    return {name.partition(".")[0] for name in reached(term, method)}


def test_naive_scl_is_scl_with_both_lambdas_at_zero(store):
    naive, muted, full = (
        make_trainer(store, *given) for given in (["naive-scl"], ["scl", "lambda1=0", "lambda2=0"], ["scl"])
    )
    assert same_state(naive.method, full.method)
    assert torch.equal(naive.make_batch(3).views, full.make_batch(3).views)
    for trainer in (naive, muted, full):
        run_steps(trainer)
    assert same_state(naive.method.backbone, muted.method.backbone)
    assert not same_state(naive.method.backbone, full.method.backbone)


def test_domclp_clusters_each_domain_apart_and_caps_k(tmp_path, capsys):
    trainer = make_trainer(make_store(tmp_path, (48, 5)), "domclp", "domclp.clusters=[3,28]", "domclp.warmup=0")
    trainer.method.eval()
    embeddings = normalize(trainer.data.embed(lambda samples: trainer.method.project(trainer.method.backbone(samples))))
    with torch.no_grad():
        trainer.method.start_step(0, trainer.data)
    method, domains = trainer.method, torch.from_numpy(trainer.data.domains)
    assert (method.phi > 0).sum(2).tolist() == [[3, 3], [28, 5]]
    assert "capped in 1 domain" in capsys.readouterr().err
    for domain in (0, 1):
        members = embeddings[(domains == domain) & (method.cluster[0] == 1)]
        torch.testing.assert_close(method.prototypes[0, domain, 1], normalize(members.mean(0), dim=0))
        assert method.phi[0, domain, :3].mean() == near(0.2)


def test_domclp_prototype_terms_wait_for_the_warmup(store):
    trainer = make_trainer(store, "domclp", "domclp.warmup=0.5")
    assert [bool(trainer.step(step)["pmix"]) for step in range(6)] == [False] * 3 + [True] * 3


@pytest.mark.parametrize("fitted", [20_000, 100])
def test_kmeans_finds_the_clusters_that_scikit_learn_finds(fitted, monkeypatch):
    monkeypatch.setattr(kmeans_module, "FITTED_POINTS", fitted)
    random = np.random.default_rng(0)
    points = (random.normal(size=(4, 6)) * 30)[np.arange(400) % 4] + random.normal(size=(400, 6))
    _, cluster = kmeans(torch.from_numpy(points).float(), 4, random)
    expected = KMeans(4, n_init=3, random_state=0).fit_predict(points)
    assert len(set(zip(cluster.tolist(), expected, strict=True))) == len(cluster.unique()) == 4


def test_kmeans_makes_no_more_clusters_than_there_are_distinct_points():
    assert len(kmeans(torch.eye(2).repeat(10, 1), 5, np.random.default_rng(0))[0]) == 2


@pytest.mark.parametrize("batch", [3, 7, 9])
def test_a_queue_holds_exactly_the_latest_keys(batch):
    queue, keys = Queue(7, 4), normalize(torch.randn(batch * 5, 4))
    for chunk, tags in zip(keys.split(batch), torch.arange(len(keys)).split(batch), strict=True):
        queue.push(chunk, tags)
    assert sorted(queue.tags.tolist()) == list(range(len(keys) - 7, len(keys)))
    torch.testing.assert_close(queue.keys, keys[queue.tags])


@pytest.mark.parametrize("name", ["moco", "byol", "adco", "darling", "brad"])
def test_the_slow_copy_is_a_moving_average_with_no_gradient(name, store):
    trainer = make_trainer(store, name, "steps=10", f"{name}.momentum_span=0.5")
    slow, online = (next(part.parameters()) for part in (trainer.method.slow_backbone, trainer.method.backbone))
    before = slow.clone()
    trainer.step(0)
    torch.testing.assert_close(slow, 0.8 * before + 0.2 * online, atol=1e-7, rtol=0)
    assert all(tensor.grad is None for key, tensor in trainer.method.named_parameters() if key.startswith("slow"))


def test_shuffled_keys_return_to_their_own_rows(store):
    trainer = make_trainer(store, "moco")
    method, views = trainer.method.eval(), trainer.make_batch(0).views
    torch.testing.assert_close(method.keys(views, np.random.default_rng(0)), method.keys(views))


def test_queues_banks_and_prototypes_are_capped_by_the_data(store):
    facts = {name: make_trainer(store, name).method.facts for name in ("moco", "adco", "darling", "swav", "dn2a")}
    assert (facts["moco"]["queue"], facts["adco"]["bank"], facts["darling"]["bank"]) == (24, 24, 8)
    assert (facts["swav"]["prototypes"], facts["dn2a"]["support"]) == (12, 48)


def test_swav_prototypes_stay_fixed_at_first(store):
    trainer = make_trainer(store, "swav", "swav.freeze=0.5")
    start = normalize(trainer.method.prototypes.detach())
    run_steps(trainer, stop=3)
    torch.testing.assert_close(trainer.method.prototypes.detach(), start)
    run_steps(trainer, start=3)
    assert not torch.allclose(trainer.method.prototypes, start, atol=1e-4)


def test_brad_ignores_other_domains_queues_and_the_images_own_entries(store):
    method = make_trainer(store, "brad").method
    query, key, domain, row = torch.randn(1, 128), torch.randn(1, 128), torch.tensor([1]), torch.tensor([7])
    method.queues[1].tags[2] = 7
    before = method.contrast(query, key, domain, row)
    method.queues[0].keys.copy_(query)
    method.queues[1].keys[2] = query
    assert method.contrast(query, key, domain, row) == before
    method.queues[1].keys[3] = query
    assert method.contrast(query, key, domain, row) > before


def test_brad_routes_each_image_to_its_own_domains_mapper_and_queue(store):
    trainer = make_trainer(store, "brad")
    batch, method = trainer.make_batch(0), trainer.method
    images = batch.views[:16]
    expected = torch.cat(
        [method.mappers[domain](image[None]) for domain, image in zip(batch.domains, images, strict=True)]
    )
    torch.testing.assert_close(method.bridge(images, batch), expected)
    trainer.learn(batch)
    for domain, queue in enumerate(method.queues):
        assert sorted(queue.tags[queue.tags >= 0].tolist()) == sorted(batch.rows[batch.domains == domain].tolist() * 2)


@pytest.mark.parametrize(
    ("gate", "expected"), [(0, {"pool_adversary", "backbone", "mappers"}), (1.1, {"pool_adversary"})]
)
def test_brad_opposes_a_discriminator_only_above_the_gate(gate, expected, store, monkeypatch):
    monkeypatch.setattr("udgcli.methods.brad.ACCURACY_GATE", gate)
    trainer = make_trainer(store, "brad", "brad.warmup=0")
    assert owners(trainer.method(trainer.make_batch(0))["pool"], trainer.method) == expected


def test_darlings_two_terms_train_separate_parts(store):
    trainer = make_trainer(store, "darling")
    terms = trainer.method(trainer.make_batch(0))
    assert owners(terms["domain"], trainer.method) == {"predictor"}
    assert owners(terms["contrast"], trainer.method) == {"backbone", "head"}


def test_style_randomisation_keeps_what_it_should():
    maps, partner = torch.randn(5, 3, 4, 4) * 2 + 1, torch.tensor([1, 2, 3, 4, 0])
    torch.testing.assert_close(randomise_style(maps, partner, torch.ones(5)), maps)
    torch.testing.assert_close(
        randomise_style(maps, partner, torch.zeros(5)).var((2, 3)), maps.var((2, 3))[partner], rtol=1e-3, atol=0
    )
    torch.testing.assert_close(randomise_content(maps, partner).mean((2, 3)), maps.mean((2, 3)))


def test_each_sagnet_term_reaches_only_its_own_parameters(store):
    trainer = make_trainer(store, "sagnet", "sagnet.adversary_clip=1e-4")
    terms, method = trainer.method(trainer.make_batch(0)), trainer.method
    assert owners(terms["content"], method) == {"backbone", "head"}
    assert owners(terms["style"], method) == {"style_branch", "style_head"}
    gradients = reached(terms["adversary"], method)
    assert set(gradients) == {f"backbone.first.{layer}.{kind}" for layer in (2, 5) for kind in ("weight", "bias")}
    assert torch.cat(list(gradients.values())).norm() == near(1e-4, rel=1e-3)


def test_ssrl_md_pairs_each_row_with_another_of_its_domain():
    domains = np.array([0, 1, 0, 2, 1, 0])
    partners = domain_partners(domains, np.random.default_rng(0))
    assert (domains[partners] == domains).all()
    assert (partners != np.arange(6)).tolist() == [True, True, True, False, True, True]


def test_ddm_keeps_the_prefix_and_the_remainder_apart(store):
    trainer = make_trainer(store, "ddm")
    terms, method = trainer.method(trainer.make_batch(0)), trainer.method
    rows = {
        name: reached(terms[name], method)["backbone.last.2.weight"].any(1)
        for name in ("contrast", "prefix", "invariance")
    }
    assert rows["prefix"].tolist() == [True] * 24 + [False] * 232
    assert rows["contrast"].tolist() == rows["invariance"].tolist() == [False] * 24 + [True] * 232
    assert owners(terms["critic"], method) == {"critic"}
    assert owners(terms["invariance"], method) == {"backbone"}


@pytest.mark.parametrize("name", ["darling", "sagnet", "ssrl-md", "brad"])
@pytest.mark.parametrize("backbone", ["test_resnet", "test_vit"])
def test_methods_that_need_a_feature_map_run_on_timm_models(name, backbone, tmp_path):
    trainer = make_trainer(
        make_store(tmp_path, shape=(3, 32, 32)), name, f"backbone={backbone}", "steps=2", "batch_size=6"
    )
    assert run_steps(trainer)["loss"].isfinite()


def test_a_backbone_that_cannot_be_split_is_refused(tmp_path):
    with pytest.raises(InputError, match="sagnet needs a middle feature map"):
        make_trainer(make_store(tmp_path, shape=(3, 64, 64)), "sagnet", "backbone=hrnet_w18_small")
