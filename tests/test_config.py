import pytest

from prime_tui.core.config import load_config, save_toml_values
from prime_tui.core.credentials import Credentials, save_key
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home
from prime_tui.support.text import printable
from prime_tui.support.text_files import decode


@pytest.fixture
def home(tmp_path):
    return Home.at(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('modle = "a/b"', "line 1: modle is not a known key. Did you mean model?"),
        ('\n[kernel]\npyhton = "x"', "line 3: kernel.pyhton is not a known key. Did you mean python?"),
        (
            '[providers.x]\napi = "openai_chat"',
            "line 2: providers.x.api cannot be 'openai_chat'. Did you mean openai-chat?",
        ),
        ('[providers.x]\nbase_url = "http://h"', "line 1: providers.x needs api."),
        ('[providers.openai]\nbase_url = "localhost:80"', "must be an address that starts with http"),
        ("[providers.openai]\ncontext_window = true", "must be a whole number"),
        ("[kernel]\ncell_timeout = -1", "must be above zero"),
        ("[kernel]\ncell_timeout = nan", "must be a number"),
        ('[kernel]\npass_env = "A"', "must be a list"),
        ('[kernel]\npass_env = ["A", 5]\ncell_timeout = 2.5', "line 2: kernel.pass_env.2 must be a string"),
        ("model = ", "line 1: not valid TOML"),
        ("a = " + "[" * 5000, "nested more than 100 levels"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(home, text, message):
    home.config_file.write_text(text)
    with pytest.raises(UsageError) as error:
        load_config(home)
    assert str(error.value).startswith(str(home.config_file))
    assert message in str(error.value)


def test_a_project_config_counts_only_when_trusted_and_merges_by_key(home, project):
    home.config_file.write_text('model = "openai/a"\n[kernel]\ncell_timeout = 5')
    (project / ".prime-tui").mkdir()
    (project / ".prime-tui/config.toml").write_text('model = "openai/b"\n[kernel]\nfork = false')
    assert load_config(home).model == "openai/a"
    config = load_config(home, project)
    assert (config.model, config.kernel.cell_timeout, config.kernel.fork) == ("openai/b", 5, False)


def test_a_key_in_the_environment_needs_no_file_and_a_saved_one_wins(home, monkeypatch):
    assert Credentials(home, load_config(home)).default_model() is None
    monkeypatch.setenv("OPENAI_API_KEY", "from-the-environment")
    assert Credentials(home, load_config(home)).default_model().startswith("openai/")
    save_key(home, "openai", "from-the-file")
    credentials = Credentials(home, load_config(home))
    assert credentials.key("openai").value == "from-the-file"
    assert set(credentials.secrets().values) == {"from-the-environment", "from-the-file"}


def test_saving_keeps_comments_and_symlinks(home, tmp_path):
    (tmp_path / "dotfile").write_text("# mine\n[kernel]\nfork = false # why\n")
    home.config_file.symlink_to("dotfile")
    save_toml_values(home.config_file, {("theme",): "ember"})
    assert home.config_file.is_symlink()
    assert "fork = false # why" in home.config_file.read_text()
    assert load_config(home).theme == "ember"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_text_reads_the_same_however_it_was_saved(encoding):
    assert decode("café “a”\r\nb\r".encode(encoding), "file") == "café “a”\nb\n"


def test_nothing_that_controls_a_terminal_is_printable():
    assert printable("a\x1b[2Jb\x1b]52;c;eA==\x07c\x9b\x00d\x1bce\u202e\x1b") == "abcde"
