"""Writes this example's recordings into data/. They are synthetic: nobody fell.

The belt's y axis points up when its wearer stands, and its z axis forward.
"""

import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

RATE_HZ = 25
TRAINING_PEOPLE, TEST_PEOPLE = 8, 3
MINUTES = 12  # of each person
FALL_S = 1.6

Samples = NDArray[np.float64]


class Person:
    """Each call goes on from the posture that the last one left."""

    def __init__(self, random: np.random.Generator) -> None:
        self.random = random
        self.pace_hz = random.uniform(1.3, 2.0)
        self.bounce = random.uniform(0.15, 0.35)
        self.belt = random.normal(0, 0.1, 3)  # how crookedly it is worn
        self.up = self._posture("walking")

    def _posture(self, activity: str) -> Samples:
        angle = self.random.uniform(0, 2 * np.pi)
        usual = {"walking": [0.0, 1.0, 0.0], "sitting": [0.0, 0.9, 0.4]}
        up: Samples = usual.get(activity, [np.cos(angle), 0, np.sin(angle)]) + self.belt
        return up / np.linalg.norm(up)

    def _move(self, activity: str, seconds: float, turn_s: float) -> tuple[Samples, Samples]:
        """The times, and gravity while the body turns to its new posture."""
        times = np.arange(round(seconds * RATE_HZ))[:, None] / RATE_HZ
        before, self.up = self.up, self._posture(activity)
        up = before + (self.up - before) * np.minimum(times / turn_s, 1)
        up /= np.maximum(np.linalg.norm(up, axis=1, keepdims=True), 0.5)
        return times, up + self.random.normal(0, 0.02, up.shape)

    def do(self, activity: str, seconds: float) -> Samples:
        times, samples = self._move(activity, seconds, self.random.uniform(1.5, 3))
        if activity == "walking":
            step = 2 * np.pi * self.pace_hz * times
            return samples + self.bounce * np.sin(step * [0.5, 1, 1] + [0, 0, 1]) * [0.5, 1, 0.6]
        # Dropping into a chair or onto a bed is what an alarm must not be raised for.
        return samples * (1 + self.random.uniform(0, 1) * _pulse(times, 1.5, 0.12))

    def fall(self) -> Samples:
        times, samples = self._move("lying", FALL_S, 0.7)
        weightless = self.random.uniform(0.5, 0.9) * _pulse(times, 0.45, 0.2)
        impact = self.random.uniform(2, 5) * _pulse(times, 0.8, 0.07)
        return samples * (1 - weightless + impact)

    def stay(self, seconds: float) -> Samples:
        return self.up + self.random.normal(0, 0.02, (round(seconds * RATE_HZ), 3))


def _pulse(times: Samples, at: float, width: float) -> Samples:
    return np.exp(-(((times - at) / width) ** 2))


def live(person: Person, minutes: float) -> list[tuple[str, Samples]]:
    parts: list[tuple[str, Samples]] = []
    while sum(len(samples) for _, samples in parts) < minutes * 60 * RATE_HZ:
        parts.append(("walking", person.do("walking", person.random.uniform(10, 30))))
        then = person.random.choice(["sitting", "lying", "fall"], p=[0.35, 0.25, 0.4])
        seconds = person.random.uniform(15, 40)
        if then == "fall":
            parts += [("fall", person.fall()), ("lying", person.stay(seconds))]
        else:
            parts.append((str(then), person.do(then, seconds)))
    return parts


def write_samples(path: Path, parts: list[tuple[str, Samples]]) -> None:
    samples = np.vstack([samples for _, samples in parts])
    np.savetxt(path, samples, "%.3f", ",", header="ax,ay,az", comments="")


def write_table(path: Path, rows: list[list[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def main(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    random = np.random.default_rng(0)
    listing: list[list[object]] = [["file", "person", "split"]]
    activities: list[list[object]] = [["file", "start", "end", "activity"]]
    for number in range(TRAINING_PEOPLE + TEST_PEOPLE):
        name, parts, row = f"p{number:02}", live(Person(random), MINUTES), 0
        write_samples(folder / f"{name}.csv", parts)
        listing.append([f"{name}.csv", name, "train" if number < TRAINING_PEOPLE else "test"])
        for activity, samples in parts:
            start, row = row, row + len(samples)
            activities.append([f"{name}.csv", start / RATE_HZ, row / RATE_HZ, activity])
    write_table(folder / "recordings.csv", listing)
    write_table(folder / "activities.csv", activities)

    person = Person(random)  # a stranger to the model, for a board to replay
    day = [("walking", person.do("walking", 20)), ("fall", person.fall())]
    day += [("lying", person.stay(20)), ("walking", person.do("walking", 15))]
    write_samples(folder / "one_fall.csv", [*day, ("sitting", person.do("sitting", 60))])


if __name__ == "__main__":
    main(Path(__file__).with_name("data"))
