"""The opt-in markers and the fixtures that all tests share."""

from contextlib import chdir
from functools import wraps
from pathlib import Path

import pytest

import tilerules

OPT_IN_MARKERS = {
    "slow": "more CPU time than `make test` allows",
    "shared": "the data in ../shared",
    "browser": "Chromium",
}


def pytest_configure(config):
    """Register the opt-in markers."""
    for marker, requirement in OPT_IN_MARKERS.items():
        config.addinivalue_line("markers", f"{marker}: needs {requirement}; runs only with `-m {marker}`")


def pytest_collection_modifyitems(config, items):
    """Deselect the `items` that have an opt-in marker, unless `-m` names that marker."""
    for marker in OPT_IN_MARKERS:
        if marker not in config.getoption("markexpr"):
            config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(marker)])
            items[:] = [item for item in items if not item.get_closest_marker(marker)]


@pytest.fixture(scope="session")
def shared():
    """Return the directory next to the checkout for data that is too large to commit, or belongs to others."""
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not directory.is_dir():
        pytest.fail(f"the tests marked `shared` requirement the directory {directory}")
    return directory


@pytest.fixture(scope="session")
def rules():
    """Return the bundled rules."""
    return tilerules.Rules(bundled=True)


@pytest.fixture(scope="session", autouse=True)
def isolate_working_directory(tmp_path_factory):
    """Run outside the checkout, where a command without `--rules` uses the bundled packs and cannot edit them."""
    with chdir(tmp_path_factory.mktemp("working_directory")):
        yield


@pytest.fixture(scope="session", autouse=True)
def share_bundled_packs():
    """Parse and lower each bundled pack once per process. Hundreds of commands would otherwise repeat that work."""
    get_pack, bundled_packs = tilerules.Rules.get_pack, {}

    @wraps(get_pack)
    def get_shared_pack(rules, op):
        if rules.source.is_bundled:
            rules._packs = bundled_packs
        return get_pack(rules, op)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tilerules.Rules, "get_pack", get_shared_pack)
        yield


@pytest.fixture(scope="session", autouse=True)
def isolate_native_cache(request, tmp_path_factory):
    """Store native libraries in pytest's cache, not the user's, so that later test runs reuse them."""
    pytest_cache = getattr(request.config, "cache", None)
    directory = pytest_cache.mkdir("native") if pytest_cache else tmp_path_factory.mktemp("native")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILERULES_CACHE", str(directory))
        yield directory
