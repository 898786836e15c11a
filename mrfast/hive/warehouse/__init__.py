"""The warehouse: definitions of tables, their files, and all-or-nothing changes to both."""
