"""`prime-tui demo`: a throwaway project and store, and the command line that starts the tour in them."""

import argparse
import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from prime_tui.cli.arguments.parser import parse
from prime_tui.core import demo_script, demo_swarm
from prime_tui.core.config import Config, save_toml_values
from prime_tui.support.paths import Home, private_dir


@contextlib.contextmanager
def set_up_demo(own: Home, config: Config, *, is_swarm: bool = False) -> Iterator[tuple[Home, argparse.Namespace]]:
    with tempfile.TemporaryDirectory(prefix="prime-tui-demo-", ignore_cleanup_errors=True) as folder:
        home = Home(Path(folder, "home"), Path(folder, "home"), own.cache_dir)
        project = private_dir(Path(folder, "shop"))
        for name, text in (demo_swarm.FILES if is_swarm else demo_script.FILES).items():
            (project / name).parent.mkdir(exist_ok=True)
            (project / name).write_text(text)
        settings = {
            ("model",): "demo/scripted",
            ("theme",): config.theme,
            ("providers", "demo", "api"): "demo",
            ("providers", "demo", "price"): {"input": 0, "output": 0},
        }
        save_toml_values(home.config_file, settings)
        if own.themes_dir.is_dir():
            home.themes_dir.symlink_to(own.themes_dir)
        if is_swarm:
            words = [demo_swarm.PROMPT, "--name", "release", "--approval", "risky"]
        else:
            words = [demo_script.PROMPT, "--name", "tour", "--goal", demo_script.GOAL]
        with contextlib.chdir(project):
            yield home, parse([*words, "--python", sys.executable])
