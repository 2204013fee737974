"""What the tests stand on: the real host, a scripted model, real servers and sample logs."""
