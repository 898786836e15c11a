"""Tests of remote stores, unchanged, with HDFS and MinIO behind their fixtures."""

# ruff: noqa: F401

from tests.remote.test_commit import (
    test_a_damaged_success_file_loses_nothing,
    test_a_failed_job_changes_nothing,
    test_a_missing_bucket_fails_before_any_work,
    test_a_part_too_large_to_copy_is_streamed,
    test_an_output_is_refused_or_replaced_without_stale_parts,
    test_of_two_runs_at_once_one_wins_whole,
    test_output_cannot_overlap_input,
    test_partitions_are_replaced_one_by_one,
    test_what_no_job_wrote_is_not_replaced,
)
from tests.remote.test_inputs import (
    test_a_file_that_is_replaced_or_removed,
    test_a_marker_above_the_input,
    test_an_iceberg_table,
    test_the_output_of_a_job_that_has_failed,
    test_the_output_of_a_job_that_is_running,
)
from tests.remote.test_table_updates import (
    test_a_table_of_another_tool_is_kept_up,
    test_appends_at_once_lose_no_rows,
)
from tests.remote.test_tables import test_a_csv_file_is_split, test_nightly_partitions_read_back
from tests.remote.test_text import (
    test_a_file_is_split_and_read_whole,
    test_folders_and_globs,
    test_missing_input,
    test_what_is_written_reads_back,
    test_zlib_streams_are_read_in_turn_and_must_be_whole,
)
