"""Tests of the local back end, unchanged, with the cluster behind their fixtures."""

# ruff: noqa: F403

import mrfast
from tests.api.test_actions import *
from tests.api.test_dataset import *
from tests.api.test_job import *
from tests.api.test_keys_and_values import *
from tests.cluster.support import living_nodes, this_node
from tests.frames.test_against_duckdb import *
from tests.frames.test_key_filters import *
from tests.plan.test_planner import *
from tests.runtime.test_changed_blocks import *
from tests.runtime.test_failures import *
from tests.runtime.test_skipped import *
from tests.shuffle.test_overflow import *


def test_the_shared_engines_run_their_tasks_on_the_nodes(tiny_engine, default_engine):
    for shared in (tiny_engine, default_engine):
        with shared:
            nodes = mrfast.parallelize(range(4), 4).map(lambda _: this_node()).collect()
        assert set(nodes) <= living_nodes()
