"""What a Frame scans: table files, and Arrow data that the driver holds."""
