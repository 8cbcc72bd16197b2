"""The code that runs inside a kernel, where it is loaded under the name `prime_repl`.

It runs on the project's Python, 3.9 or newer. So it uses relative imports, and nothing from the rest of
prime_tui: all it knows of the host is the calls that `bridge` carries.
"""
