"""What the host keeps on disk. Knows nothing of vaults."""
