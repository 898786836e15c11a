"""The real Hadoop: its jars, an HDFS, its jobs, and a command that races it against mrfast."""
