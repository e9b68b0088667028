from processor.devstack import free_port
from tests.devstack.processes import script


def test_processes_are_never_given_the_same_port(tmp_path):
    source = "import time; from processor.devstack import free_port as f; print(*[f() for _ in range(100)], 'READY')"
    with script(tmp_path, f"{source}; time.sleep(100)") as other:
        taken = {int(word) for word in other.output().split()[:-1]}
        assert len(taken) == 100
        second = script(tmp_path, source.replace("100", "1000"), "second")
        second.wait(30)
        assert not taken & {*map(int, second.output().split()[:-1]), free_port()}
