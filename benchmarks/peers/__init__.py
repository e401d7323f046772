"""Scripts that do our methods' work with other libraries, and read and write without our code."""
