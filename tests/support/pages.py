"""The project's pages, for tests that hold them to the product."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def shell_lines(page):
    return "".join(code_blocks(page, "sh")).splitlines()
