"""Every benchmark in turn, each in a process of its own. Run it on an idle machine.

python benchmarks/everything.py
"""

import os
import subprocess
import sys
from pathlib import Path

BENCHMARKS = (
    "embedding.py",
    "feeding.py",
    "decoding.py",
    "ingest.py",
    "size.py",
    "gallery.py",
    "growth.py",
    "study.py",
    "open_set.py",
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
    failed = []
    for line in BENCHMARKS:
        script, *arguments = line.split()
        print(f"\n== {line}", flush=True)
        if subprocess.call([sys.executable, Path(__file__).with_name(script), *arguments]):
            failed.append(line)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
