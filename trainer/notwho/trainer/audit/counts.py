"""What a host can do, in people: the first thing that an audit says."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from notwho.model.schema import Model

from ..recordings.cells import means_person
from ..windows import Windows
from .attacks.people import people_of
from .attacks.protocols import RECORDINGS
from .attacks.trial import Attack
from .times import in_words, seconds


@dataclass(frozen=True)
class Count:
    """Shares of right answers, times the people. So they are fractions, which sentences round."""

    count: int
    unit: str
    named: float
    guessing: float
    from_public: float  # what the public label accounts for
    elsewhere: float | None  # named in other recordings than the attacker learnt from
    seconds: float
    names_them: bool  # the label says who it is, and not just something about them


def whole(people: float) -> int:
    return int(people + 0.5)


def count_people(
    model: Model, windows: Windows, name: str, attacks: Sequence[Attack]
) -> Count | None:
    """From the quickest attack that names the most people; the longest, if none beats guessing."""
    if not attacks:
        return None
    known = windows.labelled(name)
    people = people_of(known, name)
    watched = [round(found.trials) for found in attacks if found.luck]
    count = max(watched, default=len(np.unique(people.of)))
    best = max(attacks, key=lambda one: (whole(one.attack * count), -one.windows, one.attack))
    if whole(best.attack * count) <= whole(best.chance * count):
        best = max(attacks, key=lambda one: (one.windows, one.attack))
    elsewhere = [one.attack * count for one in attacks if one.protocol == RECORDINGS]
    is_own = people.known and len(np.unique(known.private[name])) == len(np.unique(people.of))
    return Count(
        count=count,
        unit=people.unit,
        named=best.attack * count,
        guessing=best.chance * count,
        from_public=min(max(one.explained for one in attacks), best.attack) * count,
        elsewhere=max(elsewhere, default=None),
        seconds=seconds(model, best.windows),
        names_them=means_person(name) or (is_own and count > 2),
    )


def deed(name: str, found: Count) -> tuple[str, str]:
    """What the host does, as in "names 4 of 12 people", and what guessing does."""
    share, guessing = f"{whole(found.named)} of {found.count} {found.unit}", whole(found.guessing)
    if found.names_them:
        return f"names {share}", f"names {guessing}"
    return f"gets {name} right for {share}", f"gets {guessing}"


def count_sentences(name: str, public: str, found: Count) -> str:
    host, guessing = deed(name, found)
    text = f"After {in_words(found.seconds)}, a host {host}. Guessing {guessing}."
    if not public or whole(found.named) <= whole(found.guessing):
        return text
    given = str(whole(found.from_public))
    if whole(found.from_public) >= whole(found.named):
        given = "all of that"
    elif whole(found.from_public) <= whole(found.guessing):
        given = "no more than guessing"
    return f"{text} The public fact ({public}) itself gives away {given}."
