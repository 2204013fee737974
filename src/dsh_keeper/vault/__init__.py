"""Keys, sealing, packs and the catalogue. Knows bytes and records, nothing of DSH."""
