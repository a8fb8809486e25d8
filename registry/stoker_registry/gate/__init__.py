"""What a version must show before it takes an alias."""
