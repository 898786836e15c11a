"""Names of local and remote files, and the file systems that hold them."""
