import contextlib
import json
import subprocess

import pytest

from support import SLOTRUN, Service, clean_env, require_root, schedule, slotrun
from support.cluster import Cluster
from support.model_server import ModelServer
from support.receiver import receiver


class Cli:
    """The command line, on one state folder."""

    def __init__(self, state_dir):
        self.state_dir = state_dir
        self.started = []

    def run(self, *arguments, **options):
        return slotrun(*arguments, state=self.state_dir, **options)

    def result(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def start(self, *arguments, env=None, **streams):
        env = clean_env({"SLOTRUN_STATE_DIR": str(self.state_dir), **(env or {})})
        self.started.append(subprocess.Popen([SLOTRUN, *map(str, arguments)], env=env, encoding="utf-8", **streams))
        return self.started[-1]


@pytest.fixture
def cli(tmp_path):
    made = Cli(tmp_path / "state")
    yield made
    for process in made.started:
        with process:
            process.kill()


@pytest.fixture
def models():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="session")
def embedded_relay_server():
    """For every test of the runs API that leaves the service running."""
    require_root()
    with ModelServer() as models, Service(*receiver().flags, env=_env_of_runs(models)) as server:
        server.models = models
        yield server


def _env_of_runs(models):
    return {"SECRET_PIN": "hunter2-hunter2"} | receiver().env | models.env()


@contextlib.contextmanager
def _on_temporal(temporal, s3):
    with ModelServer() as models, Cluster(temporal.address, s3.new_url(), s3.env | _env_of_runs(models)) as cluster:
        worker = cluster.worker(wait=False)
        server = cluster.serve(*receiver().flags)
        server.models = models
        server.worker = worker.ready()
        yield server


@pytest.fixture(scope="module")
def temporal_relay_server(temporal, s3):
    require_root()
    return schedule.shared_in_group(_on_temporal, temporal, s3)


@pytest.fixture(scope="module")
def relay_server(request):
    """A module runs on both drivers by parametrizing this with `support.cluster.ON_BOTH_DRIVERS`."""
    return request.getfixturevalue(getattr(request, "param", "embedded") + "_relay_server")
