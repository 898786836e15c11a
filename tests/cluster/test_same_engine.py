"""Tests of the local back end, unchanged, with the cluster behind their fixtures."""

# ruff: noqa: F401

from tests.api.test_actions import (
    test_a_broadcast_value_serves_several_jobs,
    test_actions_on_nothing,
    test_foreach_with_counters_and_accumulators,
    test_other_jobs_can_run_while_a_result_is_being_read,
    test_take_stops_early,
)
from tests.api.test_dataset import (
    test_a_join_pairs_every_match,
    test_an_operation_equals_its_python,
    test_cogroup_of_three,
    test_random_chains_of_operations,
)
from tests.api.test_job import (
    test_bad_records_are_skipped_whole_counted_and_saved,
    test_secondary_sort,
    test_steps_and_parameters,
)
from tests.api.test_keys_and_values import (
    test_local_classes_are_keys_and_values,
    test_values_come_back_intact,
)
from tests.plan.test_planner import (
    test_a_cache_is_filled_once_until_it_is_dropped,
    test_a_join_shuffles_only_what_is_out_of_place,
    test_data_partitioned_by_a_key_is_not_shuffled_again,
)
from tests.runtime.test_failures import test_a_value_that_cannot_be_pickled_is_named
from tests.shuffle.test_overflow import (
    test_a_sort_spills_and_stays_stable,
    test_one_key_larger_than_memory_streams_from_disk,
)
from tests.streaming.test_jobs import test_cat_sorts_stably_into_hadoops_partitions
