"""A map for every node of a project. A head has a second, over its own and its members' codes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from notwho.common.errors import NotwhoError
from notwho.common.progress import Progress
from notwho.model.codes import Code, flag_missing
from notwho.model.layers import ONE, Layer, apply_layers
from notwho.model.parts import Integers
from notwho.trainer.project.schema import Project

from . import integer
from .codes import Indices
from .estimator import NT
from .tuning import Setting

CODE_SIZE = 32
CODE_BITS = 8


def code_of(project: Project, name: str) -> Code:
    node = project.nodes[name]
    return Code(
        kind="levels", outputs=node.code_size or CODE_SIZE, bits=node.code_bits or CODE_BITS
    )


def sharing(project: Project) -> list[list[str]]:
    """The nodes that have channels, grouped by the precoder that they share."""
    groups: dict[tuple[str | None, str | None], list[str]] = {}
    for name, node in project.nodes.items():
        if node.channels:
            groups.setdefault((node.precoder, None if node.precoder else name), []).append(name)
    return list(groups.values())


def check_sizes(project: Project, feature_counts: Mapping[str, int]) -> None:
    """Refuses, before any training, maps that a board could not hold."""
    for name in project.nodes:
        size, features = code_of(project, name).size, feature_counts.get(name, 0)
        inputs = [features] if features else []
        if members := project.members(name):
            sources = [*members, name] if features else members
            inputs.append(sum(code_of(project, source).size + 1 for source in sources))
        needed = sum(integer.weight_bytes(count, size, project.nt.code) for count in inputs)
        if needed > project.nt.max_map_bytes:
            raise NotwhoError(
                f"{project.path}: nodes.{name}: maps from {sum(inputs)} inputs to {size} values "
                f"take {needed:,} bytes, too many for a board (the limit is "
                f"{project.nt.max_map_bytes:,}). Lower code_size, give the node fewer inputs or, "
                "for a board with PSRAM, raise nt.max_map_bytes."
            )
    for first, *others in sharing(project):
        for name in others:
            if code_of(project, name).size != code_of(project, first).size:
                raise NotwhoError(
                    f"{project.path}: nodes {first} and {name} share a precoder. "
                    "Give them the same code_size."
                )


@dataclass
class Network:
    layers: dict[str, tuple[Layer, ...]] = field(default_factory=dict)
    fusion: dict[str, tuple[Layer, ...]] = field(default_factory=dict)
    levels: dict[str, Integers] = field(default_factory=dict)  # each node's code for each window


@dataclass
class NetworkTrainer:
    """Each map's scaling and whitening are chosen at its first fit, and kept for later ones."""

    project: Project
    features: Mapping[str, Integers]  # of each node that has channels, for each window
    labels: Indices
    private: Mapping[str, NDArray[np.str_]]
    groups: Indices
    seed: int
    progress: Progress
    _chosen: dict[str, Setting] = field(default_factory=dict)

    def fit(self, learn: Indices) -> Network:
        """Learns from some of the windows, and encodes them all."""
        network, own = Network(), {}
        for names in sharing(self.project):
            inputs = [self.features[name] for name in names]
            layers = self._fit_map(", ".join(names), names[0], inputs, learn)
            for name in names:
                network.layers[name], own[name] = layers, apply_layers(layers, self.features[name])
        for reporter in self.project.members(None):
            self._finish(reporter, network, own, learn)
        return network

    def _finish(
        self, name: str, network: Network, own: Mapping[str, Integers], learn: Indices
    ) -> None:
        sources = [own[name]] if name in own else []
        for member in self.project.members(name):
            self._finish(member, network, own, learn)
            sources.append(code_of(self.project, member).decode(network.levels[member]))
        outputs = sources[0]
        if self.project.members(name):
            # The flags never vary here, so they get no weight. A missing member reads as zeros,
            # which is the code of an average window.
            heard = np.ones(len(self.labels), bool)
            inputs = np.hstack([flag_missing(source, heard) for source in sources])
            network.fusion[name] = self._fit_map(f"{name} (as a head)", name, [inputs], learn)
            outputs = apply_layers(network.fusion[name], inputs)
        network.levels[name] = code_of(self.project, name).encode(outputs, outputs[:, 0])

    def _fit_map(
        self, title: str, node: str, inputs: Sequence[Integers], learn: Indices
    ) -> tuple[Layer, ...]:
        settings, size = self.project.nt, code_of(self.project, node).size
        samples = np.vstack([block[learn] for block in inputs]) / ONE
        first_fit = title not in self._chosen
        if not np.ptp(samples, axis=0).any():
            if first_fit:
                raise NotwhoError(
                    f"{self.project.path}: nodes.{node}: its channels never change in the "
                    "training recordings. Check the sensor, or remove the node."
                )
            return integer.zero_layers(samples.shape[1], size)
        rows = np.tile(learn, len(inputs))
        scaling, whitening = self._chosen.get(title, ("auto", settings.whitening or "auto"))
        fitted = NT(
            size,
            code=settings.code,
            joint=settings.code == "coupled",
            scaling=scaling,
            whitening=whitening,
            sparsity=settings.sparsity,
            discrimination=settings.discrimination,
            coherence=settings.coherence,
            max_iter=settings.iterations,
            random_state=np.random.RandomState(np.random.MT19937(self.seed)),
        ).fit(
            samples,
            self.labels[rows],
            {name: column[rows] for name, column in self.private.items()},
            self.groups[rows],
        )
        if first_fit:
            self._chosen[title] = Setting(fitted.scaling_, fitted.whitening_)
            zeros = np.mean(fitted.transform(samples) == 0)
            if zeros == 1:
                raise NotwhoError(
                    f"{self.project.path}: nodes.{node}: every code is all zeros. "
                    "Lower nt.sparsity or nt.whitening."
                )
            self.progress(
                f"{title}: {size}×{samples.shape[1]} map, scaling {fitted.scaling_}, whitening "
                f"{fitted.whitening_:g}, {zeros:.0%} zeros, condition number "
                f"{fitted.condition_number_['discriminative']:.3g}, coherence "
                f"{fitted.coherence_['discriminative']:.3f}"
            )
        return integer.quantise(fitted, samples)
