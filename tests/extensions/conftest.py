import textwrap

import pytest
import tomlkit


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    if text.lstrip().startswith("#!"):
        path.chmod(0o755)
    return path


@pytest.fixture(name="write")
def _write():
    return write


@pytest.fixture
def hooks(home):
    """hooks(before_cell="exit 2") adds them to the user's config, or to the file `into`."""

    def add(into=home.config_file, **by_event):
        tables = [{"on": on, **({"command": v} if isinstance(v, str) else v)} for on, v in by_event.items()]
        write(into, (into.read_text() if into.exists() else "") + "\n" + tomlkit.dumps({"hooks": tables}))

    return add


@pytest.fixture
def extension(home):
    def save(code, name="mine", folder=home.config_dir):
        return write(folder / f"extensions/{name}.py", "from prime_tui.extensions import *\n" + textwrap.dedent(code))

    return save
