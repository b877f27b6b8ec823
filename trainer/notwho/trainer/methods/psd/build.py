"""`--method mnpt-psd`: a model in which every node that sends to the host is one cluster.

A head's cluster takes in its members: they send it principal components of their features, and
it applies every precoder (the paper's figure 2).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from threadpoolctl import threadpool_limits

from notwho.common.errors import NotwhoError
from notwho.common.progress import Progress
from notwho.model.codes import Code, flag_missing
from notwho.model.layers import ONE, Layer, apply_layers
from notwho.model.parts import Integers
from notwho.model.schema import Model, Node

from ...project.schema import Project
from ...sensing import Sensing, assemble, fit_sensing, make_node
from ...windows import Windows
from .dual import Array
from .export import Projection, fit_detector, integer_layers
from .fit import balanced_sample, fit_precoders

_CLUSTER_WIDTH = 128  # at most, unless `code_size` says otherwise: 16 KB for each precoder
_MEMBER_WIDTH = 16
_BITS = 8
_MOST_WINDOWS = 8000  # for the projections and the detector


@dataclass
class _Group:
    """Nodes with the same weights, and each one's inputs to the layers that are still to come."""

    names: list[str]
    inputs: list[Integers]
    sensing: dict[str, Sensing]
    own_layers: list[Layer] = field(default_factory=list)  # of a head that has a sensor
    thinned: Integers | None = None  # a head's inputs, with members missing at random

    @property
    def rows(self) -> Array:
        return np.vstack(self.inputs) / ONE


def build(project: Project, windows: Windows, seed: int, progress: Progress) -> Model:
    with threadpool_limits(1):  # sums in one order, so one seed gives one model
        sample = windows.select(balanced_sample(windows.public, _MOST_WINDOWS, seed))
        builder = _Builder(project, sample, np.random.default_rng(seed))
        reporters = [builder.prepare(names) for names in _groups(project, None)]
        projections = [builder.projection(group, _CLUSTER_WIDTH) for group in reporters]
        blocks = [
            np.stack([projection.apply(inputs / ONE) for inputs in group.inputs], axis=1)
            for group, projection in zip(reporters, projections, strict=True)
        ]
        private = list(sample.private.values())
        fitted = fit_precoders(blocks, sample.public, private, project.psd, seed, progress)
        for group, projection, matrices in zip(
            reporters, projections, fitted.matrices, strict=True
        ):
            builder.finish(group, projection, matrices)

        progress("fitting the host's detector")
        nodes = [builder.nodes[name] for name in project.nodes]
        heard = [node for node in nodes if node.sends_to is None]
        has_head = len(heard) < len(nodes)
        views = (builder.codes, builder.thinned) if has_head else (builder.codes,)
        values = np.block([[codes[node.name] for node in heard] for codes in views]).astype(float)
        classes, index = np.unique(np.tile(sample.public, len(views)), return_inverse=True)
        detector = fit_detector([node.code for node in heard], values, index, seed)
    return assemble(project, windows, "mnpt-psd", list(classes), nodes, detector)


def _groups(project: Project, head: str | None) -> list[list[str]]:
    """A receiver's members, each together with the nodes that share its precoder."""
    groups = []
    for name in project.members(head):
        shared = project.nodes[name].precoder
        names = [other for other, node in project.nodes.items() if node.precoder == shared]
        names = names if shared else [name]
        roles = {project.nodes[other].sends_to is None for other in names}
        if len(names) > 1 and (len(roles) > 1 or any(map(project.members, names))):
            raise NotwhoError(
                f'{project.path}: nodes.{name}.precoder: mnpt-psd cannot share "{shared}" with a '
                "head, or between a member and a node that sends to the host. Give those their "
                "own precoders, or use the default method."
            )
        if names not in groups:
            groups.append(names)
    return groups


class _Builder:
    def __init__(self, project: Project, windows: Windows, random: np.random.Generator) -> None:
        self.project, self.windows, self._random = project, windows, random
        self.nodes: dict[str, Node] = {}
        self.codes: dict[str, Integers] = {}
        self.thinned: dict[str, Integers] = {}  # the same, with members missing at random

    def prepare(self, names: list[str]) -> _Group:
        """Fit everything that comes before these nodes' last layers, their members included."""
        project, group = self.project, _Group(names, [], {})
        if project.nodes[names[0]].channels:
            group.sensing = fit_sensing(project, self.windows, names)
            features = (group.sensing[name].features_of(self.windows) for name in names)
            group.inputs = [np.rint(rows * ONE).astype(np.int64) for rows in features]
        if not project.members(names[0]):
            return group
        everywhere, sensed = np.ones(len(self.windows), dtype=bool), []
        if group.inputs:
            own = Projection.fit(group.rows, _MEMBER_WIDTH)
            group.own_layers = integer_layers(group.rows, own, [], "linear")
            sensed.append(flag_missing(apply_layers(group.own_layers, group.inputs[0]), everywhere))
        for members in _groups(project, names[0]):
            if members[0] not in self.nodes:
                member = self.prepare(members)
                self.finish(member, self.projection(member, _MEMBER_WIDTH), [])
        whole, thinned = list(sensed), list(sensed)
        outage = self._random.random(len(everywhere))  # so that any number may be missing
        for name in project.members(names[0]):
            decode = self.nodes[name].code.decode
            present = self._random.random(len(everywhere)) >= outage
            whole.append(flag_missing(decode(self.codes[name]), everywhere))
            thinned.append(flag_missing(decode(self.thinned[name]), present))
        group.inputs, group.thinned = [np.hstack(whole)], np.hstack(thinned)
        return group

    def projection(self, group: _Group, default_width: int) -> Projection:
        width = self.project.nodes[group.names[0]].code_size or default_width
        return Projection.fit(group.rows, width)

    def finish(self, group: _Group, projection: Projection, matrices: Sequence[Array]) -> None:
        project = self.project
        last = integer_layers(group.rows, projection, matrices, project.psd.activation)
        for name, inputs in zip(group.names, group.inputs, strict=True):
            bits = project.nodes[name].code_bits or _BITS
            code = Code(kind="levels", outputs=last[-1].outputs, bits=bits)
            layers, fusion = (group.own_layers, last) if project.members(name) else (last, [])
            sensing = group.sensing.get(name)
            self.nodes[name] = make_node(project, name, sensing, layers, code, fusion)
            thinned = inputs if group.thinned is None else group.thinned
            for codes, rows in (self.codes, inputs), (self.thinned, thinned):
                outputs = apply_layers(last, rows)
                codes[name] = code.encode(outputs, outputs.argmax(axis=1))
