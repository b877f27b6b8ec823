import subprocess
import sys
import zipfile

from tests.support.pages import ROOT


def test_a_wheel_from_the_sdist_holds_every_source_file(tmp_path):
    def build(target, source):
        command = [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", tmp_path]
        subprocess.run(command, cwd=source, check=True, capture_output=True)

    build("sdist", ROOT)
    subprocess.run(["tar", "xf", *tmp_path.glob("*.tar.gz")], cwd=tmp_path, check=True)
    build("wheel", *tmp_path.glob("*/"))
    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {
        path.relative_to(ROOT / folder).as_posix()
        for folder in ("trainer", "host", "firmware", "boards")
        for path in (ROOT / folder / "notwho").rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
