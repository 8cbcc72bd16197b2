"""The screens. They write rows and read the store through `prime_tui.api`, and never call an agent's loop."""
