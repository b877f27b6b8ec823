"""Trains the default method for a project."""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from notwho.common.errors import NotwhoError
from notwho.common.progress import Progress, quiet
from notwho.model.schema import Model

from ...project.schema import Project, hint
from ...sensing import Sensing, assemble, fit_sensing, make_node
from ...windows import Windows
from .augment import augmented_examples
from .examples import Examples
from .export import export_detector, export_unit
from .layers import Labels
from .learn import Learner, default_steps
from .merging import merge_classes
from .wiring import Place, sharing

MAX_CLASSES = 256


def build(project: Project, windows: Windows, seed: int, progress: Progress) -> Model:
    # Sums in another order would give another model on a machine with more cores.
    with threadpool_limits(1):
        builder = Builder(project, windows, seed)
        progress(f"Augmenting {len(windows):,} windows")
        steps = project.mnpt.steps or default_steps(len(windows), len(builder.classes))
        return builder.fit(builder.augment(), steps, progress)


class Builder:
    """The stages of training, for those who fit several models to the same examples."""

    def __init__(self, project: Project, windows: Windows, seed: int) -> None:
        self._project, self._windows = project, windows
        self.random = np.random.default_rng(seed)
        self.classes = [str(name) for name in np.unique(windows.public)]
        self._places = [
            Place(name, node.sends_to, node.precoder, node.code_size, node.code_bits)
            for name, node in project.nodes.items()
        ]
        _check(project, self._places, self.classes)
        self._sensing: dict[str, Sensing] = {}
        for names in sharing([p for p in self._places if project.nodes[p.name].channels]):
            kind = project.mnpt.front_end or "statistics"
            self._sensing |= fit_sensing(project, windows, names, kind)
        self.width = sum(len(node.front_end.scaling.bias) for node in self._sensing.values())

    def augment(self, drawn: Labels | None = None, any_angle: float = 0) -> Examples:
        return augmented_examples(
            self._windows, self._sensing, self._project.mnpt, self.random, drawn, any_angle
        )

    def fit(self, examples: Examples, steps: int, progress: Progress = quiet) -> Model:
        project, settings, classes = self._project, self._project.mnpt, self.classes
        merged = _merged(project, classes)
        learner = Learner(self._places, examples, settings, steps, self.random, progress, merged)
        network, nodes = learner.learn(), {}
        for unit in network.units:
            parts = export_unit(unit, len(classes), settings, unit in network.reporters)
            nodes[unit.name] = make_node(project, unit.name, self._sensing.get(unit.name), *parts)
        in_order = [nodes[name] for name in project.nodes]
        detector = export_detector(network, len(classes))
        return assemble(project, self._windows, "mnpt", classes, in_order, detector)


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
