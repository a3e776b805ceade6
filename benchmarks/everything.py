"""Every benchmark of speed, memory or size, each in a process of its own. Use an idle machine.

gpu.py is left out, as it needs a GPU.

python benchmarks/everything.py
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

BENCHMARKS = (
    "embedding.py",
    "feeding.py",
    "decoding.py",
    "ingest.py",
    "shards.py",
    "size.py",
    "gallery.py",
    "features.py",
    "memory.py",
    "memory.py --shape study",
    "study.py",
    "open_set.py",
    "given_lists.py {new_folder}",
    "report.py",
    "explorer.py",
    "trials.py",
    "verification.py",
    "identify.py ge2e",
    "diarization.py scoring",
    "diarization.py memory",
)


def main():
    # Lhotse draws its progress bar even into a log.
    os.environ["TQDM_DISABLE"] = "1"
    # pip installs bytecode, and uv leaves it to the first import.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    failed = []
    for line in BENCHMARKS:
        script, *arguments = line.split()
        print(f"\n== {line}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            words = [word.format(new_folder=Path(folder, "new")) for word in arguments]
            if subprocess.call([sys.executable, Path(__file__).with_name(script), *words]):
                failed.append(line)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
