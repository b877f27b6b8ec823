"""Lets pickles from earlier releases find their classes, which they name by module."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "notwho.trainer.mnpt": "notwho.trainer.methods.mnpt",
    "notwho.trainer.mnpt.estimator": "notwho.trainer.methods.mnpt.estimator",
    "notwho.trainer.nt": "notwho.trainer.methods.nt",
    "notwho.trainer.nt.codes": "notwho.trainer.methods.nt.codes",
    "notwho.trainer.nt.estimator": "notwho.trainer.methods.nt.estimator",
    "notwho.trainer.ruca": "notwho.trainer.methods.ruca",
}


class MovedModules(MetaPathFinder, Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
