import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from processor.core.errors import SagaError
from processor.devstack import programs
from processor.devstack.cache import SETTING, cached
from processor.devstack.download import download


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv(SETTING, str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_concurrent_first_uses_build_once_and_all_see_the_whole_entry():
    builds = []

    def build(entry):
        builds.append(entry)
        time.sleep(0.1)
        (entry / "program").write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda _: (cached("tool", build) / "program").read_text(), range(4)))
    assert (len(builds), seen) == (1, ["whole"] * 4)


def test_an_interrupted_entry_is_built_again_from_nothing():
    def interrupted(entry):
        (entry / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("tool", interrupted)
    entry = cached("tool", lambda entry: (entry / "whole").touch(0o700))
    assert not (entry / "half").exists()
    assert stat.S_IMODE((entry / "whole").stat().st_mode) == 0o755


def test_a_cache_that_others_can_write_to_is_refused(cache):
    cache.mkdir()
    cache.chmod(0o777)
    with pytest.raises(SagaError, match=SETTING):
        programs.java_home()


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: [] if name == "py-rattler" else [name])
    with pytest.raises(SagaError, match=r"extra `devstack`.*pip install 'py-rattler"):
        programs.kafka_jars()


def test_a_version_that_is_not_one_is_refused():
    with pytest.raises(SagaError, match="all three numbers"):
        programs.kafka_jars("3.9")


def test_a_failed_download_says_why_in_plain_lines(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    with pytest.raises(SagaError, match=r"(?s)Could not download Kafka.*no route"):
        download("Kafka", ["sh", "-c", "echo no route; exit 1"], tmp_path, 1)
    assert capsys.readouterr().err == "Downloading Kafka (first use only)\n"
