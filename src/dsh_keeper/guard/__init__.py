"""Policy, as plain functions of events and calls."""
