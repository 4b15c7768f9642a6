"""Three real brokers, each also a controller."""

from contextlib import ExitStack, contextmanager

from chartsieve.devkit.broker import KafkaNode, free_port, new_cluster_id, single_node
from chartsieve.settings import Settings
from chartsieve.streams.access import cluster_size
from tests.support.worker import wait_until


@contextmanager
def three_brokers(folder):
    ports = {node: (free_port(), free_port()) for node in (1, 2, 3)}
    shared = {
        "controller.quorum.voters": ",".join(f"{node}@127.0.0.1:{pair[1]}" for node, pair in ports.items()),
        "offsets.topic.replication.factor": "3",
    }
    cluster_id, nodes = new_cluster_id(), {}
    with ExitStack() as stack:
        for number, pair in ports.items():
            properties = single_node(*pair) | shared | {"node.id": str(number)}
            nodes[number] = node = KafkaNode(folder / f"broker-{number}", pair[0], properties)
            node.start(cluster_id)
            stack.callback(_kill, node)  # without a quorum, a polite stop would hang
        for node in nodes.values():
            node.wait_until_ready()
        wait_until(lambda: cluster_size(Settings(brokers=[nodes[1].address])) == 3, "all three brokers")
        yield nodes


def _kill(node):
    node.process.kill()
    node.process.wait()
