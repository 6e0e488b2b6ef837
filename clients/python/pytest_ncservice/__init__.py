"""The pytest fixtures `ncs_local` and `ncs_daemons`.

pytest loads this in every project of the environment. So it is apart from the package ncservice,
which only a fixture imports, and uses nothing that an old pytest lacks.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ncservice.testing import DaemonSite, LocalSite, Site


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("ncs_cdb", "the configuration tree for ncs_local and ncs_daemons")
    parser.addini("ncs_timeout", "seconds to wait for handlers when a test ends", default="5")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "ncs_cdb(path): the configuration tree for ncs_local and ncs_daemons, or None"
    )


@pytest.fixture
def ncs_cdb(request: pytest.FixtureRequest) -> Path | None:
    """The configuration tree: that of the marker ncs_cdb, or else of the ini option."""
    config, marker = request.config, request.node.get_closest_marker("ncs_cdb")
    if marker and (len(marker.args) != 1 or marker.kwargs):
        pytest.fail('the marker takes one folder or None, as in ncs_cdb("cdb")', pytrace=False)
    folder = marker.args[0] if marker else config.getini("ncs_cdb")
    base = config.inipath.parent if config.inipath else config.rootpath
    return base / Path(folder).expanduser() if folder else None


@pytest.fixture
def ncs_local(request: pytest.FixtureRequest, ncs_cdb: Path | None) -> Iterator[LocalSite]:
    """New local channels for the default client. A handler's exception fails the test."""
    __tracebackhide__ = True
    from ncservice.testing import LocalSite

    with LocalSite(ncs_cdb, timeout=_timeout(request.config)) as site:
        request.node._ncs_site = site
        yield site


@pytest.fixture
def ncs_daemons(
    request: pytest.FixtureRequest, ncs_cdb: Path | None, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[DaemonSite]:
    """Real daemons on free ports for the default client. A handler's exception fails the test."""
    __tracebackhide__ = True
    from ncservice.testing import DaemonSite

    folder = tmp_path_factory.mktemp("ncs")
    with DaemonSite(folder, ncs_cdb, timeout=_timeout(request.config)) as site:
        request.node._ncs_site = site
        yield site


def _timeout(config: pytest.Config) -> float:
    value = config.getini("ncs_timeout")
    try:
        if (seconds := float(value)) >= 0:
            return seconds
    except ValueError:
        pass
    pytest.fail(f"ncs_timeout must be a number of seconds, not {value!r}", pytrace=False)


def _site_of(item: pytest.Item) -> Site | None:
    return getattr(item, "_ncs_site", None)


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Runs after a body that has passed, while the test's other fixtures are still there."""
    __tracebackhide__ = True
    if site := _site_of(item):
        site.finish()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if site := _site_of(item):
        if call.excinfo:
            report.sections += site._explain_failure()
        if call.when == "teardown":
            delattr(item, "_ncs_site")
