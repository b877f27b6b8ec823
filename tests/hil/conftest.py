"""A virtual board, or with `--port PORT --board PROFILE` a real one. Its install is replaced."""

import pytest


@pytest.fixture
def profile(request):
    return request.config.getoption("--board")


@pytest.fixture
def port(request, tmp_path):
    if real := request.config.getoption("--port"):
        assert not hasattr(request.config, "workerinput"), "one board takes no parallel tests"
        yield real
        return
    from notwho.boards.virtual.board import VirtualBoard

    with VirtualBoard(tmp_path / "flash.img") as board:
        yield board.port
