"""Results as sentences and tables of text, which the terminal, a notebook and the page each lay out."""
