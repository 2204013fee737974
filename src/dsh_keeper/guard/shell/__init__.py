"""What a shell command would do, worked out without running it."""
