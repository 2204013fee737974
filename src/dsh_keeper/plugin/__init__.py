"""The process that runs beside the host, and the files that the host loads."""
