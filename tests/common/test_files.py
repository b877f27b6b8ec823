"""The limit of nesting in TOML, and drafts that outlive no Ctrl-C."""

import shutil
import signal
import tomllib
from pathlib import Path

import pytest

from notwho.common.errors import NotwhoError
from notwho.common.files import MOST_NESTING, draft_folder, parse_toml, write_atomic

DOTS = ".".join("a" * 20_000)


@pytest.mark.parametrize(
    "text",
    [
        f"{DOTS} = 1",
        f"[{DOTS}]",
        f"[[{DOTS}]]",
        f"x = {{ {DOTS} = 1 }}",
        " . ".join(['"a#"', "'b'", "c-1"] * 5000) + " = 1",
        f'x = """a\\"""b""""\n{DOTS} = 1',
        f"x = '''\n\"'''' # \"\"\"\n{DOTS} = 1",
    ],
    ids=range(7),
)
def test_a_deep_key_is_refused_before_it_is_parsed(monkeypatch, text):
    monkeypatch.delattr(tomllib, "loads")
    line = text.count("\n") + 1
    with pytest.raises(NotwhoError, match=f"p.toml: line {line} is nested too deeply.*16 levels"):
        parse_toml(text, "p.toml")


@pytest.mark.parametrize(
    "nested",
    [
        lambda n: ".".join("a" * n) + " = 1",
        lambda n: "a = " + "[" * (n - 1) + "]" * (n - 1),
        lambda n: "a = " + "{a = " * (n - 1) + "1" + "}" * (n - 1),
        lambda n: f"[{'.'.join('a' * 8)}]\n{'.'.join('a' * (n - 8))} = 1",
    ],
)
def test_the_limit_is_the_same_however_one_nests(nested):
    assert parse_toml(nested(MOST_NESTING), "p.toml")
    for levels in (MOST_NESTING + 1, 5000):
        with pytest.raises(NotwhoError, match="nested too deeply"):
            parse_toml(nested(levels), "p.toml")


def test_dots_in_values_and_comments_are_no_nesting():
    text = f'# {DOTS}\na = \'{DOTS}\'\nb = """\n{DOTS}"""\nc = {[0.5] * 99}'
    assert parse_toml(text, "p.toml") == tomllib.loads(text)


def test_nothing_else_parses_toml():
    sources = list(Path(__file__).parents[2].glob("*/notwho/**/*.py"))
    for sign in ("tomllib", "tomlkit.parse", "tomlkit.load"):
        assert {file.name for file in sources if sign in file.read_text()} <= {"files.py"}


@pytest.fixture
def ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_waits_for_a_draft_folder_to_be_used_and_removed(tmp_path, monkeypatch, ctrl_c):
    remove = shutil.rmtree
    monkeypatch.setattr(shutil, "rmtree", lambda *given, **keys: (ctrl_c(), remove(*given, **keys)))
    with pytest.raises(KeyboardInterrupt), draft_folder(tmp_path) as draft:
        (draft / "new").mkdir()
        ctrl_c()
        (draft / "new").rename(tmp_path / "node")
    assert [path.name for path in tmp_path.iterdir()] == ["node"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_leaves_no_draft_of_a_file(tmp_path, monkeypatch, ctrl_c):
    write_atomic(tmp_path / "a", b"old")
    monkeypatch.setattr("os.fsync", lambda _: ctrl_c())
    with pytest.raises(KeyboardInterrupt):
        write_atomic(tmp_path / "a", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
