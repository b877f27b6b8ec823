from pathlib import Path

import pytest

from notwho.common.errors import NotwhoError
from notwho.trainer.project.schema import load_project, reading_from

FROZEN = Path(__file__).parents[2] / "fixtures" / "project-v1.toml"
DATA = """[data]
recordings = "recordings.csv"
rate_hz = 25
window = 32
hop = 16
public = "activity"
private = "person"
"""
NODE = '[nodes.a]\nchannels = ["ax", "ay", "az", "lux"]\n'


def load(tmp_path, text):
    (tmp_path / "p.toml").write_text(text, encoding="utf-8-sig")
    return load_project(tmp_path / "p.toml")


def test_defaults(tmp_path):
    project = load(tmp_path, DATA + NODE)
    assert project.data.private == ("person",)
    assert project.vectors("a") == (("ax", "ay", "az"),)
    assert project.channels["lux"].unit is None
    assert project.listing == tmp_path / "recordings.csv"


def test_a_version_1_project_still_opens():
    project = load_project(FROZEN)
    assert project.members("torso") == ["arm"]
    assert project.vectors("arm") == (("u", "v", "w"),)
    assert project.labels["moving"].thresholds == (0.5,)
    assert project.reading()["channels"]["ax"] == {
        "column": ["Acc X"],
        "unit": "g",
        "recorded_unit": "0.061 mg",
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            DATA.replace("window", "windwo") + NODE,
            "data.windwo: unknown key. Did you mean 'window'",
        ),
        (DATA + NODE + "send_to = 'b'", "nodes.a.send_to: unknown key. Did you mean 'sends_to'"),
        (DATA.replace("hop = 16", "") + NODE, "data.hop: is missing"),
        (DATA.replace("32", "5000") + NODE, "data.window: .* 4096"),
        (DATA.replace("25", "nan") + NODE, "data.rate_hz"),
        (DATA.replace("person", "activity") + NODE, "both public and private"),
        (DATA + NODE + "sends_to = 'b'", "nodes.a.sends_to: there is no node 'b'"),
        (DATA + NODE + "sends_to = 'b'\n[nodes.b]\nsends_to = 'a'", "a -> b -> a is a cycle"),
        (DATA + NODE.replace(".a", '."../a"'), "cannot name a folder"),
        (DATA + NODE.replace(".a", '."a/#"'), "cannot name a folder"),
        (DATA + NODE + NODE.replace(".a", ".A"), "only in case"),
        (DATA + "[nodes.a]", "no channels and no members"),
        (DATA + f"[nodes.a]\nchannels = {[f'c{n}' for n in range(33)]}", "over 32 channels"),
        (
            DATA + NODE + "".join(f"[nodes.m{n}]\nsends_to = 'a'\n" for n in range(17)),
            "over 16 members",
        ),
        (DATA + NODE + "[channels.lx]\nunit = 'lx'", "channels.lx: .*Did you mean 'lux'"),
        (DATA + NODE + "[labels.x]\nthresholds = [1]", "one name more"),
        (DATA + NODE + "[read]\nencoding = 'zip'", "no text encoding"),
        ("version = 2\n" + DATA + NODE, "Upgrade notwho"),
        (DATA + "[nodes.a", "not valid TOML"),
        ("a = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value if len(value) < 70 else "",
)
def test_a_fault_is_one_line(tmp_path, text, cause):
    with pytest.raises(NotwhoError, match=f"p.toml: .*{cause}") as caught:
        load(tmp_path, text)
    assert "\n" not in str(caught.value)


def test_settings_from_the_command_line():
    found = reading_from(["separator=;", "decimal=,", "read.columns=a,b", "time=false"])
    assert (found.separator, found.decimal) == (";", ",")
    assert (found.columns, found.time) == (("a", "b"), False)
    with pytest.raises(NotwhoError, match="Did you mean 'encoding'"):
        reading_from(["encodng=cp1252"])
