"""Tests of the local back end, unchanged, with the cluster behind their fixtures."""

# ruff: noqa: F403

from tests.api.test_actions import *
from tests.api.test_dataset import *
from tests.api.test_job import *
from tests.api.test_keys_and_values import *
from tests.frames.test_against_duckdb import *
from tests.plan.test_planner import *
from tests.runtime.test_changed_blocks import *
from tests.runtime.test_failures import *
from tests.runtime.test_skipped import *
from tests.shuffle.test_overflow import *
