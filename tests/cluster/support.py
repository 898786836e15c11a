"""Ways for tests to see, and to disturb, where tasks run."""

import threading
import time
from contextlib import contextmanager
from dataclasses import replace

from mrfast.context import KB, MB, Tuning
from tests.support import first_time, wait_until

NODE = {"object_store_memory": 100 * MB}

MERGING = Tuning(piece_bytes=1 * KB, smallest_task_bytes=16 * KB, patience=3600)
"""Even a small shuffle is merged, and no task leaves the node that holds its input."""

HASTY = replace(MERGING, patience=0.05)


def this_node():
    import ray

    return ray.get_runtime_context().get_node_id()


def living_nodes():
    import ray

    return {n["NodeID"] for n in ray.nodes() if n["Alive"] and n["Resources"].get("CPU")}


def kill_node(cluster, node_id):
    (node,) = (node for node in cluster.worker_nodes if node.node_id == node_id)
    cluster.remove_node(node, allow_graceful=False)


def doom_this_node(marker):
    """The first task to call this waits there for `killing_the_doomed_node`."""
    if first_time(marker):
        marker.write_text(this_node())
        time.sleep(120)


@contextmanager
def killing_the_doomed_node(cluster, marker):
    def kill():
        kill_node(cluster, wait_until(lambda: marker.exists() and marker.read_text(), 120))

    killer = threading.Thread(target=kill, daemon=True)
    killer.start()
    yield
    killer.join()


def meet(folder, count=2):
    """Returns once tasks on `count` nodes have called it."""
    (folder / f"met-{this_node()}").touch()
    wait_until(lambda: len(list(folder.glob("met-*"))) >= count, 120)
