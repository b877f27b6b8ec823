import pytest

from notwho.boards.virtual.board import VirtualBoard


@pytest.fixture
def board(tmp_path):
    with VirtualBoard(tmp_path / "flash.img") as board:
        yield board
