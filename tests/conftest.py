# SPDX-License-Identifier: GPL-2.0-or-later
"""The options and fixtures that every test can use. See docs/testing.md."""

import contextlib
import functools

import pytest

from harness import cmocka, needs, programs, tally
from harness.guest import Guest
from harness.perfetto import NO_IMPORTER, Perfetto, importer_command
from lib import build, catalog
from lib.arch import X86_64


def pytest_addoption(parser):
    add = parser.getgroup("beeprof").addoption
    add("--kernel", action="append", default=[], metavar="NAME|DIR", help="run guest tests on it")
    add("--all-kernels", action="store_true", help="run guest tests on every named kernel")
    add(
        "--smoke-kernel",
        action="append",
        default=[],
        metavar="NAME|DIR",
        help="also run the tests marked smoke on it",
    )
    add("--long", action="store_true", help="also run the tests marked long, as CI does")
    add("--slow", action="store_true", help="also run the tests marked slow")
    add("--torture", action="store_true", help="run guest tests and long storms on debug kernels")
    add("--storm-minutes", type=float, default=30, help="how long those storms last, on each")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(tally.Tally())


def pytest_collect_file(file_path, parent):
    if file_path.parent.name == "unit" and file_path.name.endswith("_test.c"):
        return cmocka.Program.from_parent(parent, path=file_path)
    return None


def fully_tested_kernels(config):
    named = list(catalog.KERNELS) if config.option.all_kernels else []
    unnamed = list(catalog.DEBUG_KERNELS) if config.option.torture else [catalog.DEFAULT]
    return named + config.option.kernel or unnamed


def pytest_generate_tests(metafunc):
    if "guest" in metafunc.fixturenames:
        kernels = fully_tested_kernels(metafunc.config) + metafunc.config.option.smoke_kernel
        metafunc.parametrize("guest", list(dict.fromkeys(kernels)), indirect=True, scope="session")
    if "browser" in metafunc.fixturenames:
        marks = () if metafunc.definition.get_closest_marker("firefox") else pytest.mark.slow
        names = ["chromium", pytest.param("firefox", marks=marks)]
        metafunc.parametrize("shared_browser", names, indirect=True, scope="session")


def is_wanted(item):
    for kind in ("long", "slow", "torture"):
        if item.get_closest_marker(kind) and not item.config.getoption(kind):
            return False
    if "guest" not in getattr(item, "fixturenames", ()):
        return True
    kernel = item.callspec.params["guest"]
    if item.get_closest_marker("built_tree") and kernel in catalog.NAMED:
        return False
    if only_on := item.get_closest_marker("only_on"):
        return kernel in only_on.args
    return bool(item.get_closest_marker("smoke")) or kernel in fully_tested_kernels(item.config)


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Skips before any fixture has run, since a shared one may need the same feature."""
    features = [feature for marker in item.iter_markers("needs") for feature in marker.args]
    if features:
        name = item.callspec.params["guest"]
        if lacking := needs.lacking(catalog.obtain(name), features):
            pytest.skip(f"{name} lacks {', '.join(lacking)}")


@pytest.fixture(scope="session")
def guest(request, tmp_path_factory):
    """A guest with the module loaded, shared by all the tests of one kernel."""
    with contextlib.closing(Guest(catalog.obtain(request.param), tmp_path_factory)) as shared:
        yield shared


@pytest.fixture
def storm_seconds(request):
    return round(request.config.option.storm_minutes * 60)


@pytest.fixture
def workdir(tmp_path):
    """An empty folder that the host and any user of the guest can write, at the same path."""
    tmp_path.chmod(0o777)
    return tmp_path


@pytest.fixture(autouse=True)
def guest_checked_afterwards(request):
    if "guest" not in request.fixturenames:
        yield
        return
    marker = request.node.get_closest_marker("vm")
    shared = request.getfixturevalue("guest")
    with shared.one_test(request.getfixturevalue("workdir"), marker.kwargs if marker else {}):
        yield


@pytest.fixture(scope="session")
def beeread(tools):
    """The path of the host's reader, freshly built along with the tools."""
    return build.reader(X86_64)


@pytest.fixture(scope="session")
def tools():
    """The folder of the host's builds of tests/tools."""
    build.make(X86_64, "tools")
    return build.folder_for(X86_64) / "tools"


@pytest.fixture(scope="session")
def compile_for_host():
    """As guest.compile, for a program that runs on the host."""
    return functools.partial(programs.compile_for, X86_64)


@pytest.fixture(scope="session")
def perfetto():
    """Perfetto's own importer."""
    command = importer_command()
    if not command:
        pytest.fail(NO_IMPORTER, pytrace=False)
    with contextlib.closing(Perfetto(command)) as importer:
        yield importer


@pytest.fixture(scope="session")
def shared_browser(request):
    # Imported late, so that all other tests run without Selenium.
    from harness.browser import Browser, Firefox

    with contextlib.closing(Firefox() if request.param == "firefox" else Browser()) as shared:
        yield shared


@pytest.fixture
def browser(shared_browser):
    """Headless Chromium or Firefox on a blank page, cut off from the network."""
    shared_browser.reset()
    return shared_browser
