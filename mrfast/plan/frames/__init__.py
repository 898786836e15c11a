"""The plan of a Frame: relations over Arrow record batches. Importing this imports pyarrow."""
