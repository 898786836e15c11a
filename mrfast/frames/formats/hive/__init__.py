"""The file formats of Hive tables, and the rules by which Hive reads and prints values."""
