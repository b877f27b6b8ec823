"""What each type of authentic payload means. Every function answers with the frame's outcome."""

from notwho.model.senders import alarms
from notwho.node.wire import format as wire
from notwho.node.wire import payloads
from notwho.node.wire.layout import SENSOR_FAULT, STAMP_SIZE, WINDOW_MASK

from .assembly import ACCEPTED
from .fusion import Values
from .link import Link

MALFORMED, WRONG_MODEL, SKIPPED = "malformed", "wrong_model", "skipped"


def handle(link: Link, kind: int, payload: bytes) -> str:
    handler = _STAMPED.get(kind)
    if handler is None:
        if kind == wire.HEALTH:
            return _health(link, payload)
        return ACCEPTED if kind == wire.DUMMY else SKIPPED
    if len(payload) < STAMP_SIZE:
        return MALFORMED
    window, identity, body = payloads.read_stamped(payload)
    if identity != link.identity:
        link.site.follow_model(link, identity)
    if link.place is None:
        return WRONG_MODEL
    return handler(link, link.place, kind, window, body)


def _health(link: Link, payload: bytes) -> str:
    try:
        records = payloads.read_health(payload)
    except ValueError:
        return MALFORMED
    link.site.roster.take_health(link, records)
    if records[0].model != link.identity:
        link.site.follow_model(link, records[0].model)
    return ACCEPTED


def _add(link: Link, place: int, window: int, values: Values | None) -> str:
    track = link.track
    link.eager_beacons = 0
    if track.is_sparse:
        track.note(window, place, values, link.heard)
    return track.assembler.add(window, place, values, link.heard)


def _code(link: Link, place: int, kind: int, window: int, body: bytes) -> str:
    values = link.track.fuser.read(place, kind, body)
    if values is None:
        return MALFORMED
    link.faulty = False
    return _add(link, place, window, values)


def _no_code(link: Link, place: int, _kind: int, window: int, body: bytes) -> str:
    if not body:
        return MALFORMED
    link.faulty = body[0] == SENSOR_FAULT
    return _add(link, place, window, None)


def _alarm(link: Link, place: int, kind: int, window: int, body: bytes) -> str:
    track, site = link.track, link.site
    model = track.fuser.model
    raised = track.fuser.sender.read_alarm(model.node(link.name), body)
    if raised is None:
        return MALFORMED
    is_new = site.alarms.add(raised, track.period, link)
    # An alarm that was held back tells of its reading's window, not of the present.
    window = (window - (raised.age or 0)) & WINDOW_MASK
    # However late its window is, the alarm itself has been taken.
    if site.settings.stepped or (is_new and not track.assembler.is_old(window)):
        _code(link, place, kind, window, body)
    return ACCEPTED


def _acknowledgement(link: Link, _place: int, _kind: int, _window: int, body: bytes) -> str:
    number = alarms.acknowledged(body)
    if number is None:
        return MALFORMED
    link.site.alarms.verdict_arrived(link, number)
    return ACCEPTED


def _probe(link: Link, _place: int, _kind: int, window: int, body: bytes) -> str:
    verdict = link.track.fuser.sender.answer_probe(body, link.site.settings.needs)
    if verdict is None:
        return MALFORMED
    link.send(wire.VERDICT, payloads.stamped(window, link.identity, verdict))
    return ACCEPTED


_STAMPED = {
    wire.CODE: _code,
    wire.MESSAGE: _code,
    wire.NO_CODE: _no_code,
    wire.ALARM: _alarm,
    wire.ACKNOWLEDGEMENT: _acknowledgement,
    wire.PROBE: _probe,
}
