"""The `saga_kit` fixture. pytest loads this in every run, so it lies outside `processor` and imports it only on use."""

from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from processor.testing import Kit

_KITS = pytest.StashKey[list["Kit"]]()


@pytest.fixture
def saga_kit(request: pytest.FixtureRequest) -> Callable[..., "Kit"]:
    """`saga_kit(app)` makes a `processor.testing.Kit`, whose history is printed if the test fails."""
    from processor.testing import Kit

    kits = request.node.stash[_KITS] = list[Kit]()

    def make(*arguments: Any, **options: Any) -> Kit:
        kits.append(Kit(*arguments, **options))
        return kits[-1]

    return make


@pytest.hookimpl(hookwrapper=True)  # The older form of a wrapper, which every pytest since 7 takes.
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if _KITS in item.stash and report.failed:
        report.sections += [(f"History of {kit.app.name}", str(kit)) for kit in item.stash[_KITS]]
    if _KITS in item.stash and report.when == "teardown":
        del item.stash[_KITS]
