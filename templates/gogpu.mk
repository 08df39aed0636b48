# The Make snippet that gogpu init writes.
