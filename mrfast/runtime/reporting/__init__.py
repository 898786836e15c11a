"""What users see of a job: its progress, its report and its skipped records."""
