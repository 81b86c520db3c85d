"""`python -m tradetrial.app`, which is the same as the `tradetrial` command."""

from .cli.main import main

main()
