"""The parts of the Changes screen."""
