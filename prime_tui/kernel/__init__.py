"""The host's side of a kernel: launching it, running cells, interrupting them and answering its calls."""
