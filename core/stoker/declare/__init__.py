"""What plugins declare: processes and families."""
