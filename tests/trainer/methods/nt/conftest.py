import warnings

import pytest

from notwho.common.errors import NotwhoWarning
from notwho.trainer.project.schema import load_project
from notwho.trainer.recordings import load_windows
from notwho.trainer.training import train
from tests.support.projects import write_project


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Trains on a synthetic project, and gives its folder, its windows and the model."""
    done = {}

    def make(layout="single", settings="", without=None, **options):
        key = layout, settings, without, *options.items()
        if key not in done:
            folder = tmp_path_factory.mktemp("nt")
            extra = f"[nt]\nwhitening = 10\niterations = 8\n{settings}"
            project = load_project(write_project(folder, layout, extra=extra, **options))
            windows = load_windows(project)
            with warnings.catch_warnings(action="ignore", category=NotwhoWarning):
                model = train(project, windows.select(windows.public != without), "nt")
            done[key] = folder, windows, model
        return done[key]

    return make
