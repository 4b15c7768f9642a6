"""One reader for each format of document. A reader keeps offsets, so that text can be cut in place."""
