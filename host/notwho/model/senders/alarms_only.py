"""The sender that tells the host of alarms, and of nothing else."""

from ..schema import Node
from .deciding import DecidingSender


class AlarmSender(DecidingSender):
    name = "alarms"

    def longest(self, node: Node) -> int:
        return node.code.byte_count
