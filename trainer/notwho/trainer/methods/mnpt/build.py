"""Trains the default method for a project."""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from notwho.common.errors import NotwhoError
from notwho.common.progress import Progress
from notwho.model.schema import Model

from ...project.schema import Project, hint
from ...sensing import Sensing, assemble, fit_sensing, make_node
from ...windows import Windows
from .augment import augmented_examples
from .export import export_detector, export_unit
from .layers import Labels
from .learn import Learner, default_steps
from .merging import merge_classes
from .wiring import Place, sharing

MAX_CLASSES = 256


def build(project: Project, windows: Windows, seed: int, progress: Progress) -> Model:
    settings, random = project.mnpt, np.random.default_rng(seed)
    classes = [str(name) for name in np.unique(windows.public)]
    places = [
        Place(name, node.sends_to, node.precoder, node.code_size, node.code_bits)
        for name, node in project.nodes.items()
    ]
    _check(project, places, classes)
    # Sums in another order would give another model on a machine with more cores.
    with threadpool_limits(1):
        sensing: dict[str, Sensing] = {}
        for names in sharing([place for place in places if project.nodes[place.name].channels]):
            sensing |= fit_sensing(project, windows, names)
        progress(f"Augmenting {len(windows):,} windows")
        examples = augmented_examples(windows, sensing, settings, random)
        steps = settings.steps or default_steps(len(windows), len(classes))
        merged = _merged(project, classes)
        network = Learner(places, examples, settings, steps, random, progress, merged).learn()

    nodes = {}
    for unit in network.units:
        parts = export_unit(unit, len(classes), settings, unit in network.reporters)
        nodes[unit.name] = make_node(project, unit.name, sensing.get(unit.name), *parts)
    detector = export_detector(network, len(classes))
    return assemble(project, windows, "mnpt", classes, [nodes[p.name] for p in places], detector)


def _merged(project: Project, classes: Sequence[str]) -> Labels:
    named = [[classes.index(name) for name in group] for group in project.mnpt.merge]
    return merge_classes(len(classes), named)


def _check(project: Project, places: Sequence[Place], classes: Sequence[str]) -> None:
    if len(classes) > MAX_CLASSES:
        raise NotwhoError(
            f"{project.path}: data.public: has {len(classes):,} classes, and the limit is "
            f"{MAX_CLASSES}. Derive a label with fewer, by a mapping or a threshold."
        )
    merged = [name for group in project.mnpt.merge for name in group]
    for name in merged:
        if name not in classes:
            raise NotwhoError(
                f"{project.path}: mnpt.merge: no training window has the class {name!r}."
                f"{hint(name, tuple(classes))}"
            )
    if not _merged(project, classes).any():
        raise NotwhoError(f"{project.path}: mnpt.merge: joins every class. Leave one apart.")
    for place in places:
        levels = place.code_size or place.code_bits
        if levels and place.sends_to is None and (merged or project.mnpt.hold):
            raise NotwhoError(
                f"{project.path}: nodes.{place.name}: sends levels, but mnpt.merge and mnpt.hold "
                "act on decisions. Remove its code_size and code_bits, or those settings."
            )
