"""The functions that Hive and Spark have and pyarrow.compute lacks, with their kernels."""
