"""Which sender a model has. Beside the file format, nothing else asks."""

from ..schema import Model
from .base import Sender
from .codes import CodeSender
from .events import EventSender
from .fields import FieldSender
from .readings import ReadingSender


def sender_of(model: Model) -> Sender:
    if model.fields and model.events:
        centralised = model.events.organisation == "centralised"
        return (ReadingSender if centralised else EventSender)(model, model.fields, model.events)
    if model.fields:
        return FieldSender(model, model.fields)
    return CodeSender(model)
