"""Run by path on the kernel's interpreter: `main.py launcher OPTIONS` or `main.py kernel OPTIONS`."""

import importlib
import importlib.util
import json
import os
import sys


def main() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(folder)]
    spec = importlib.util.spec_from_file_location("prime_repl", os.path.join(folder, "__init__.py"))
    assert spec is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    role, options = sys.argv[1], json.loads(sys.argv[2])
    del sys.argv[1:]
    importlib.import_module(f"prime_repl.{role}").main(options)


if __name__ == "__main__":
    main()
