"""Reports as lines of text, for the terminal and for `/keeper` alike."""
