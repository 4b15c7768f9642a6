"""Topics, a scripted model and a worker, sharing a key and a data folder."""

import json
import signal
from contextlib import contextmanager

from chartsieve.audit.archiver import catch_up
from tests.support.events import KEY
from tests.support.kafka import Stream, header
from tests.support.model_server import ModelServer
from tests.support.worker import Worker, run, wait_until


class Deployment:
    def __init__(self, stream, model, folder):
        self.stream, self.model, self.folder = stream, model, folder
        self.settings, self.topics = stream.settings, stream.topics
        self.environment = {**stream.environment, "MODEL_URLS": model.url, "KEY": KEY}

    def run(self, *arguments, **more):
        return run(self.folder, *arguments, **self.environment | more)

    def audited(self, *values, **options):
        """Sends them, and returns once their events are archived, even if nothing is published."""
        count = self.stream.committed() + len(values)
        self.stream.send(*values, **options)
        wait_until(lambda: self.stream.committed() >= count, "the notes to be committed")
        catch_up(self.settings)

    def restart_worker(self, **environment):
        self.worker.stop()
        self.environment |= environment
        self.worker = Worker(self.folder, **self.environment).wait_until_ready()

    def publish(self, value, archive=True, **options):
        """Returns the message's id once it has an output."""
        name = json.loads(value)["id"]
        count = len(self.outputs(name, 0)) + 1
        self.stream.send(value, **options)
        id = header(self.outputs(name, count)[-1], "id")
        if archive:
            catch_up(self.settings)
        return id

    def outputs(self, name, at_least):
        def found():
            return [
                got
                for got in self.stream.read(self.topics.sanitized)
                if json.loads(got.value or "{}").get("id") == name
            ]

        wait_until(lambda: len(found()) >= at_least, f"{at_least} outputs for {name}")
        return found()


@contextmanager
def deployment(broker, folder, **environment):
    with ModelServer().in_thread() as model:
        site = Deployment(Stream([broker], key=KEY, data_dir=folder / "data"), model, folder)
        site.environment |= environment
        site.worker = Worker(folder, **site.environment)
        try:
            yield site
        finally:
            site.worker.stop(signal.SIGKILL)
