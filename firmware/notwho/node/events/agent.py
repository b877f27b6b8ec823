"""One node's share of cooperative detection: judge, ask, weigh the votes, decide.

A reading is learnt only when the next one arrives. So the answer that a neighbour gets does not
depend on whether its query came before or after this node's own decision.
"""

from array import array

from .detector import Detector

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

UNKNOWN = 0  # a vote is a score: its sign says event or normal, and its size the confidence


class Agent:
    def __init__(self, settings: "dict[str, Any]") -> None:
        self.detector = Detector(settings)
        self.reading = array("h", [0] * len(settings["band"]))
        self._criterion = settings["criterion"]
        self._unsure = settings["unsure"]
        self._unlearnt = False
        self.kind = 0
        self.total = 0

    def restart(self) -> None:
        self.detector.restart()
        self._unlearnt = False

    def settle(self) -> None:
        """Learn the last reading, if that is still to do."""
        if self._unlearnt:
            self.detector.learn(self.reading, self.is_event())
            self._unlearnt = False

    def observe(self, reading: "Sequence[int]") -> bool:
        """Judge the node's own reading, and say whether to ask the neighbours."""
        self.settle()
        for channel in range(len(self.reading)):
            self.reading[channel] = reading[channel]
        self._unlearnt = True
        self.total = self.detector.judge(reading)
        self.kind = self.detector.kind
        if self.detector.warming:
            return False
        if self._criterion == "o":
            return self.is_event()
        return self._criterion == "a" or self.is_unsure()

    def vote(self, reading: "Sequence[int]") -> int:
        """This node's opinion of a neighbour's reading."""
        return UNKNOWN if self.detector.warming else self.detector.judge(reading)

    def hear(self, vote: int) -> None:
        self.total += vote

    def is_event(self) -> bool:
        return self.total > 0

    def is_unsure(self) -> bool:
        return abs(self.total) <= self._unsure
