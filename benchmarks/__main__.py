"""Run every benchmark, or those named: python -m benchmarks [simulator ...]"""

import argparse
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent


def main():
    scripts = sorted(FOLDER.glob("[a-z]*.py"))
    topics = [each.stem for each in scripts if '"__main__"' in each.read_text("utf-8")]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=", ".join(topics))
    chosen = parser.parse_args().topics or topics
    if unknown := [topic for topic in chosen if topic not in topics]:
        parser.error(f"no benchmark is called {unknown[0]}. Choose from {', '.join(topics)}.")
    failed = []
    for topic in chosen:
        print(f"\n== {topic}", flush=True)
        # A process each, so that no topic's imports or memory count towards another's.
        command = [sys.executable, "-m", f"benchmarks.{topic}"]
        if subprocess.run(command, cwd=FOLDER.parent, check=False).returncode:
            failed.append(topic)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
