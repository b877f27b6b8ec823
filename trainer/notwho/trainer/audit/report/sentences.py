"""An audit's findings in words. Each leads with what a host can do."""

from notwho.model.senders.table import sender_of

from ..attacks.attendance import HABIT, PRESENT
from ..attacks.trial import Attack
from ..counts import count_sentences, deed, whole
from ..finding import Finding, Outcome, is_leak
from ..full import Audit
from ..times import duration, in_words, seconds

_MOST_SORTED = 2 / 3  # of wearers, by attendance: right twice as often as wrong

WORN = (
    "A node that one person wears names that person by its key, in every mode but crowd. The "
    "figures are what a host learns without that."
)
_ALARMS = "An alarm names its wearer, on purpose."
_CROWD = (
    "A crowd's host learns who was there in each period, and a total tells all where everybody "
    "does the same."
)
_LOWER_BOUND = "An audit can show a leak. It cannot prove that there is none."


def _tells_habits(audit: Audit) -> bool:
    return any(one.worst > _MOST_SORTED for one in audit.attendance)


def finding_of(audit: Audit, name: str) -> Finding:
    finding = audit.private[name].finding
    if finding.outcome != "no leak found":
        return finding
    if _tells_habits(audit):
        return Finding("cannot tell", "the totals tell wearers' habits, which may give it away")
    return Finding("cannot tell", audit.doubt) if audit.doubt else finding


def _counts(audit: Audit, name: str) -> str:
    if not (count := audit.people[name]):
        return ""
    text = count_sentences(name, audit.model.public, count)
    if count.elsewhere is not None and whole(count.guessing) < whole(count.elsewhere) < whole(
        count.named
    ):
        return f"{text} On another occasion, the host gets {whole(count.elsewhere)}."
    return text


def _finding(audit: Audit, name: str) -> str:
    model, attacks = audit.model, audit.private[name].attacks
    outcome, reason = finding_of(audit, name)
    if outcome == "cannot tell":
        return f"Cannot tell whether the model leaks {name}: {reason}."
    if outcome == "no leak found":
        longest = seconds(model, max(found.windows for found in attacks))
        return (
            f"No leak of {name} found in these recordings, watched for up to {in_words(longest)}."
        )
    if not (leaks := list(filter(is_leak, attacks))):
        return f"What is sent gives {name} away, even if the model's mistakes add nothing to it."

    def result(found: Attack) -> str:
        return (
            f"after {duration(seconds(model, found.windows))} the best attacker is right "
            f"{found.attack:.0%} of the time, against {found.floor:.0%}"
        )

    first = min(leaks, key=lambda found: (found.windows, -found.attack))
    source = f"from the true {model.public} alone" if model.public else "by guessing"
    return f"The model leaks {name}: {result(first)} {source}."


def label_sentences(audit: Audit, name: str) -> str:
    return f"{_counts(audit, name)} {_finding(audit, name)}".strip()


def attendance_sentences(audit: Audit) -> str:
    """Of the longest watch."""
    last = audit.attendance[-1]
    text = (
        f"After {last.after} of totals, a host that chooses its rosters puts {last.worst:.0%} of "
        f"wearers rightly in the more or the less active half, and one that does not "
        f"{last.honest:.0%}. Guessing gets 50%."
    )
    remedy = " Lengthen send.period_s, and set send.epsilon or lower it."
    return text + remedy * _tells_habits(audit)


def _worst_label(audit: Audit) -> str | None:
    def badness(name: str) -> tuple[int, float]:
        count, outcome = audit.people[name], finding_of(audit, name).outcome
        gain = (count.named - count.guessing) / count.count if count else 0
        return ["no leak found", "cannot tell", "leaks"].index(outcome), gain

    return max(audit.private, key=badness, default=None)


def overall(audit: Audit) -> tuple[Outcome, str]:
    def having(outcome: Outcome) -> list[str]:
        return [name for name in audit.private if finding_of(audit, name).outcome == outcome]

    leaking = having("leaks") + ["wearers' habits"] * _tells_habits(audit)
    doubtful, worst = " and ".join(having("cannot tell")), _worst_label(audit)
    lead = f"{_counts(audit, worst)} ".lstrip() if worst else ""
    if leaking:
        rest = f", and the audit cannot tell about {doubtful}" if doubtful else ""
        return "leaks", f"{lead}The model leaks {' and '.join(leaking)}{rest}."
    if worst is None:
        return (
            "cannot tell",
            "Cannot tell whether the model leaks: the project has no private label.",
        )
    if doubtful:
        return "cannot tell", f"{lead}Cannot tell whether the model leaks {doubtful}."
    return (
        "no leak found",
        f"{lead}No leak of {' and '.join(audit.private)} found by these attackers.",
    )


def limits(audit: Audit) -> list[str]:
    """What no figure of this audit covers."""
    alarms = [_ALARMS] * bool(sender_of(audit.model).alarm_classes)
    if not audit.crowd:
        return [WORN, *alarms, _LOWER_BOUND]
    assumed = (
        f"The figures on attendance assume {audit.crowd.wearers} wearers, each there in "
        f"{PRESENT:.0%} of periods, whose habits differ by {HABIT:.0%} of their time."
    )
    return [_CROWD, assumed, *alarms, _LOWER_BOUND]


def summary(audit: Audit) -> list[str]:
    """Two sentences for somebody who cares for the wearers, and knows none of our words."""
    name = _worst_label(audit)
    if name and (count := audit.people[name]):
        host, guessing = deed(name, count)
        unsure = finding_of(audit, name).outcome == "cannot tell"
        first = (
            f"In a test, after {in_words(count.seconds)} of watching, a computer like this one "
            f"{host} from what their sensors send, where guessing {guessing}"
            f"{', but it may be able to learn more' * unsure}."
        )
    else:
        first = "The test could not tell what this computer can learn about people."
    if not audit.attendance:
        return [first, "A sensor that one person wears always tells this computer whose it is."]
    last, alarms = audit.attendance[-1], bool(sender_of(audit.model).alarm_classes)
    return [
        first,
        f"It gets only totals for the group{', and alarms by name' * alarms}, but after "
        f"{last.after} it could tell whether someone is more active than most {last.worst:.0%} of "
        "the time, where guessing gets 50%.",
    ]
