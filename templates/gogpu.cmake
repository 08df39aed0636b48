# The CMake module that gogpu init writes.
