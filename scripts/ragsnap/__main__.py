from ragsnap.cli import run

run()
