"""`make chaos`: random merges, rewinds, undos, deletes and prunes, with faults at random points. Nothing may be lost."""

import argparse
import asyncio
import contextlib
import importlib
import os
import pickle
import shutil
import signal
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from prime_tui.providers import tls
from prime_tui.runtime.session.runner import Runner
from tests.file_chaos import sequence

_SECONDS = 120


def run_one(folder, cache, seed):
    """Returns what it did, and what was lost or None. Each life of the sequence is a fork, in a group of its own."""
    folder.mkdir()
    sequence.begin(folder, seed)
    while True:
        if (pid := os.fork()) == 0:
            _live(folder, cache)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
        if status != -signal.SIGKILL:
            failure = pickle.loads((folder / "failure").read_bytes()) if status == 1 else ("it hung", status)
            return sequence.load(folder).counts, failure if status else None


def _live(folder, cache):
    status = 1
    try:
        os.setpgid(0, 0)
        signal.alarm(_SECONDS)
        (folder / "tmp").mkdir(exist_ok=True)
        tempfile.tempdir = str(folder / "tmp")
        sequence.run(folder, cache)
        status = 0
    except sequence.Lost as lost:
        (folder / "failure").write_bytes(pickle.dumps(tuple(map(str, lost.args))))
    except BaseException:
        (folder / "failure").write_bytes(pickle.dumps(("an error", traceback.format_exc())))
    finally:
        os._exit(status)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1, help="of the first sequence")
    arguments, _ = parser.parse_known_args()
    scratch = Path(tempfile.mkdtemp(prefix="files-")).resolve()
    os.environ.update(HOME=str(scratch), NO_PROXY="127.0.0.1")
    # Every fork would otherwise load these for itself. No cell runs, so no kernel need be made ready.
    importlib.import_module("prime_tui.providers.openai_chat")
    tls.tls_context()
    Runner._warm_up = lambda _: asyncio.sleep(0)
    done, failures = Counter(), Counter()
    for seed in range(arguments.seed, arguments.seed + arguments.sequences):
        counts, failure = run_one(folder := scratch / str(seed), scratch / "cache", seed)
        done += counts
        if failure:
            failures[failure[0]] += 1
            print(f"Seed {seed}, kept in {folder}: {': '.join(map(str, failure))}", flush=True)
        else:
            shutil.rmtree(folder, ignore_errors=True)
    print(f"{arguments.sequences} sequences, {failures.total()} failed. {dict(failures) or ''}")
    print(", ".join(f"{name}: {count}" for name, count in sorted(done.items())))
    if not failures:
        shutil.rmtree(scratch)
    sys.exit(bool(failures))
