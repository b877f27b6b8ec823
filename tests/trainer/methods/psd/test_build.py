import io

import numpy as np
import pytest

from notwho.common.errors import NotwhoError, NotwhoWarning
from notwho.model.program import compile_program
from notwho.node.precoder.pipeline import Precoder
from notwho.trainer.encoding import encode
from notwho.trainer.project.schema import load_project
from notwho.trainer.recordings import load_windows
from notwho.trainer.training import train
from tests.support.projects import write_project


def trained(path):
    project = load_project(path)
    windows = load_windows(project)
    return train(project, windows, "mnpt-psd"), windows.select(windows.test)


def project(folder, layout="single", psd="", **options):
    extra = f"[psd]\niterations = 3\nmax_windows = 60\n{psd}"
    return write_project(folder, layout, rows=200, extra=extra, **options)


@pytest.mark.parametrize(
    ("layout", "options"),
    [
        ("single", {"activities": 2, "private": ("person", "side"), "psd": 'activation = "sine"'}),
        ("single", {"psd": 'constraint = "none"\ndepth = 3', "private": ()}),
        ("star", {"node": 'precoder = "limb"\ncode_size = 12'}),
        ("chain", {"psd": 'activation = "tanh"'}),
    ],
)
def test_the_model_detects_and_its_nodes_compute_the_same_codes(tmp_path, layout, options):
    model, held = trained(project(tmp_path, layout, **options))
    assert np.mean(encode(model, held).labels == held.public) > 0.9
    for node in model.nodes:
        assert Precoder(io.BytesIO(compile_program(model, node.name))).self_test()
    if layout == "star":
        first, *others = model.nodes
        assert first.code.size == 12
        assert all(np.array_equal(n.layers[1].weights, first.layers[1].weights) for n in others)
        assert np.mean(encode(model, held, silent=["arm"]).labels == held.public) > 0.9


def test_a_head_decides_with_its_members_silent(tmp_path):
    model, held = trained(project(tmp_path, "head"))
    assert np.mean(encode(model, held, silent=["arm", "leg"]).labels == held.public) > 0.9


def test_one_seed_gives_one_model(tmp_path):
    path = project(tmp_path, "head")
    assert trained(path)[0].identity == trained(path)[0].identity


def test_a_head_cannot_share_its_precoder(tmp_path):
    with pytest.raises(NotwhoError, match="precoder"):
        trained(project(tmp_path, "head", node='precoder = "all"'))


def test_precoders_that_vanish_in_the_integers_are_reported(tmp_path):
    with pytest.warns(NotwhoWarning, match="cannot follow"):
        trained(project(tmp_path, psd='trace = 1\nactivation = "logistic"\ndepth = 4'))
