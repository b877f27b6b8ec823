"""`init` on the layouts of public data sets: it asks where names leave doubt, and hides nothing."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from notwho.cli.app import app
from notwho.common.errors import NotwhoError
from notwho.trainer.drafting import Options, draft_project
from notwho.trainer.project.schema import load_project
from notwho.trainer.recordings import load_windows
from tests.support.recordings import lines, save, text

pytestmark = pytest.mark.filterwarnings("error")


def values(seed, rows=400):
    return np.random.default_rng(seed).normal(size=(rows, 3)).round(3)


def fill(folder, names, header="ax,ay,az", time=None):
    for seed, name in enumerate(names):
        save(folder / name, text(header, lines(values=values(seed), time=time)))


def drafted(folder, **options):
    path, guesses = draft_project(folder, Options(**options))
    project = load_project(path)
    return project, load_windows(project), "\n".join(guesses)


def refusal(folder, **options):
    before = set(folder.rglob("*"))
    with pytest.raises(NotwhoError) as caught:
        draft_project(folder, Options(**options))
    assert set(folder.rglob("*")) == before
    return str(caught.value)


CODED = [
    f"{p}/{a}_{p}_R0{n}.txt" for p in ("SA01", "SA02", "SE01") for a in ("D01", "F01") for n in "12"
]


def test_codes_are_shown_and_a_pattern_names_them(tmp_path):
    fill(tmp_path, CODED)
    said = refusal(tmp_path)
    assert "{a}/{b}_{a}_{c}.txt" in said and "{b} is one of 2: D01, F01" in said
    assert "--pattern" in said and "--pattern" in refusal(tmp_path, public="activity")
    project, windows, _ = drafted(tmp_path, pattern="{person}/{activity}_{person}_{trial}.txt")
    assert (project.data.public, project.data.private) == ("activity", ("person",))
    assert set(windows.public) == {"D01", "F01"}
    assert set(windows.private["person"]) == {"SA01", "SA02", "SE01"}


@pytest.mark.parametrize(
    "layout",
    [
        "{p}/{a}.csv",
        "{p}{n}_{a}.csv",
        "s0{n}/{p}.csv",
        "{p}.csv",
        "walk/{p}/{a}.csv|sit/{p}/{a}.csv",
    ],
)
def test_the_person_is_never_made_public_or_left_unhidden(tmp_path, layout):
    names = [
        one.format(p=p, a=a, n=n)
        for one in layout.split("|")
        for p in ("anna", "ben", "cy")
        for a in ("alpha", "beta")
        for n in (1, 2)
    ]
    fill(tmp_path, names)
    assert "no project was written" in refusal(tmp_path)


def test_a_part_is_the_activity_if_another_is_surely_the_person(tmp_path):
    fill(tmp_path, [f"subject{n}/{a}.csv" for n in (1, 2) for a in ("alpha", "beta")])
    assert set(drafted(tmp_path)[1].public) == {"alpha", "beta"}


def test_a_list_whose_columns_do_not_say_which_is_public(tmp_path):
    fill(tmp_path, ["a.csv", "b.csv", "c.csv", "d.csv"])
    rows = "a.csv,anna,x,30,f\nb.csv,anna,y,30,f\nc.csv,ben,x,70,m\nd.csv,ben,y,70,m\n"
    save(tmp_path / "recordings.csv", "file,name,move,age,sex\n" + rows)
    assert "--public" in refusal(tmp_path)
    options = ["--public", "move", "--private", "age, sex", "--private", "name"]
    assert CliRunner().invoke(app, ["init", str(tmp_path), *options]).exit_code == 0
    assert load_project(tmp_path / "project.toml").data.private == ("age", "sex", "name")


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("{person}/{activity}.csv", "no recording's path fits"),
        ("{person/*.txt", "in braces"),
        ("{a}{b}.txt", "between two parts"),
        ("{sensor}/{sensor}_*.txt", "only once"),
        ("{a}/{b}_{a}_{c}.txt", "--public"),
    ],
)
def test_a_pattern_that_does_not_do(tmp_path, pattern, cause):
    fill(tmp_path, CODED)
    assert cause in refusal(tmp_path, pattern=pattern)


def test_a_pattern_replaces_a_list_only_by_force_and_keeps_a_copy(tmp_path):
    fill(tmp_path, CODED)
    save(tmp_path / "recordings.csv", "file\nmine.csv\n")
    pattern = "{activity}_{person}_*.txt"
    assert "--force" in refusal(tmp_path, pattern=pattern)
    drafted(tmp_path, pattern=pattern, replace=True)
    assert "mine.csv" in (tmp_path / "recordings.csv.old").read_text()


@pytest.mark.parametrize("pattern", [None, "{sensor}_exp{trial}_user{person}.txt"])
def test_labels_by_rows_in_a_table_with_no_header(tmp_path, pattern):
    spans = []
    for trial, person in enumerate((1, 1, 2, 2), 1):
        for sensor in ("acc", "gyro"):
            rows = lines(" ", values=values(trial + 9 * len(sensor), 800))
            save(tmp_path / f"raw/{sensor}_exp0{trial}_user0{person}.txt", text("", rows))
        spans += [f"{trial} {person} {5 + trial % 2} 1 400", f"{trial} {person} 7 401 800"]
    save(tmp_path / "raw/labels.txt", text("", [*spans, "9 9 7 1 50"]))
    save(tmp_path / "activity_labels.txt", "5 STANDING\n6 LAYING\n7 WALKING\n")
    said = refusal(tmp_path, pattern=pattern)
    assert "labels.txt was not understood" in said and "--interval-columns" in said
    rest = ("person", "activity", "first_row", "last_row")
    assert "fits both" in refusal(tmp_path, pattern=pattern, interval_columns=("x", *rest))

    project, windows, said = drafted(tmp_path, pattern=pattern, interval_columns=("exp", *rest))
    assert "8 of the 9 intervals" in said and "activity_labels.txt" in said
    assert project.vectors("sensor") == tuple(
        tuple(f"{sensor}_{axis}" for axis in "xyz") for sensor in ("acc", "gyro")
    )
    early = np.array(["6", "5"])[windows.recording % 2]
    assert (windows.public == np.where(windows.start + 64 < 400, early, "7")).all()
    assert len(set(windows.private["person"])) == 2


def test_intervals_that_name_a_person_fit_only_that_person(tmp_path):
    for seed, name in enumerate(["anna.csv", "ben.csv"]):
        save(tmp_path / name, text("ax,ay,az", lines(values=values(seed, 2000))))
    spans = "subject,start,end,doing\nanna,0,20,a\nanna,20,40,b\nben,0,20,b\nben,20,40,a\n"
    save(tmp_path / "diary.csv", spans)
    save(tmp_path / "recordings.csv", "file,person,split\nanna.csv,anna,train\nben.csv,ben,train\n")
    _, windows, _ = drafted(tmp_path, intervals=tmp_path / "diary.csv")
    assert windows.public[windows.start == 0].tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("layout", "pattern"),
    [
        ("{a}/{p}_R01_{s}.csv", "{activity}/{person}_{trial}_{sensor}.csv"),
        ("{s}/{p}_{a}.csv", "{sensor}/{person}_{activity}.csv"),
        ("{a}/{p}_R01_{s}.csv", None),
    ],
)
def test_a_file_for_each_sensor(tmp_path, layout, pattern):
    activities = ("D01", "F01") if pattern else ("walk", "fall")
    for number, sensor in enumerate(("accel", "gyro", "vertical_accel")):
        header = ",".join(f"{sensor}_{part}_list" for part in ("time", *"xyz"))
        for seed, (a, p) in enumerate((a, p) for a in activities for p in ("U01", "U02", "U03")):
            rows = lines(time=str, values=values(10 * seed + number))
            save(tmp_path / layout.format(a=a, p=p, s=sensor), text(header, rows))
    project, windows, said = drafted(tmp_path, pattern=pattern)
    assert "Recordings: 6 (6 of several files" in said and len(project.channel_names) == 9
    assert set(windows.public) == set(activities)


def test_json_captures_in_folders_for_training_and_testing(tmp_path):
    sensors = [{"name": f"acc{axis}", "units": "m/s2"} for axis in "XYZ"]
    names = [
        f"{s}/{a}.{n}k{s[1]}.json" for s in ("training", "testing") for a in "xy" for n in "12"
    ]
    for seed, name in enumerate(names):
        payload = {"interval_ms": 16, "sensors": sensors, "values": values(seed).tolist()}
        save(tmp_path / name, json.dumps({"payload": payload}))
    project, windows, _ = drafted(tmp_path, pattern="{split}/{activity}.*.json")
    assert (project.data.rate_hz, windows.test.mean()) == (62.5, 0.5)


def test_no_file_is_passed_over_in_silence(tmp_path):
    fill(
        tmp_path,
        [f"{a}_{p}/{s}.csv" for a in ("sit", "walk") for p in "xy" for s in ("acc", "gyro")],
    )
    others = ["README.md", "notes.txt", "sit_x/light.csv", "sit_x/photo.jpg", "labels.txt"]
    for name in others:
        save(tmp_path / name, "nothing\n")
    said = drafted(tmp_path)[2]
    assert [name for name in others if name not in said] == []


def test_a_clock_that_may_be_a_date_or_an_uptime(tmp_path):
    names = [f"{a}/{p}.csv" for a in ("sit", "walk") for p in ("anna", "ben")]
    fill(tmp_path, names, "time,ax,ay,az", lambda t: f"{1.2e9 + t * 1000:.0f}")
    assert "--rate" in refusal(tmp_path)
    assert len(drafted(tmp_path, rate_hz=50)[1].samples) == 4 * 400


def test_an_activity_ends_at_the_first_dot(tmp_path):
    fill(tmp_path, [f"{a}.csv.{n}k.upload-7f.csv" for a in ("stairs_up", "idle") for n in "12"])
    assert set(drafted(tmp_path, pattern="{activity}.*.csv")[1].public) == {"stairs_up", "idle"}


def test_a_pattern_is_not_asked_for_again_where_intervals_lack_names(tmp_path):
    fill(tmp_path, [f"exp{n}_user{n}.txt" for n in "12"])
    save(tmp_path / "labels.txt", "1 1 5 1 200\n2 2 4 1 200\n")
    said = refusal(tmp_path, pattern="exp{trial}_user{person}.txt")
    assert "--interval-columns" in said and "--pattern" not in said


def test_labels_that_are_all_columns_need_nothing_of_the_paths(tmp_path):
    names = [f"{place}_{day}.csv" for place in ("north", "south", "east") for day in ("mon", "tue")]
    for n, name in enumerate(names):
        rows = [
            f"{row},{'ab'[at // 200]},{'mf'[n % 2]}"
            for at, row in enumerate(lines(values=values(n)))
        ]
        save(tmp_path / name, text("ax,ay,az,activity,sex", rows))
    assert "--private" in refusal(tmp_path)
    project, _, _ = drafted(tmp_path, private=("sex",))
    assert (project.data.public, project.data.private) == ("activity", ("sex",))


def test_unknown_words_beside_numbered_people_and_sides_are_the_activity(tmp_path):
    exercises, sides = ("pendulum", "abduction"), ("left", "right")
    fill(tmp_path, [f"{e}/p0{n}_{side}.csv" for e in exercises for n in "123" for side in sides])
    windows = drafted(tmp_path, rate_hz=50)[1]
    assert set(windows.public) == set(exercises)
    assert set(windows.private["person"]) == {"p01", "p02", "p03"}
