"""One validated settings file, for the command line and the plugin alike."""
