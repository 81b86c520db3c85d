"""Run as a script: serves one GGUF file on loopback until its standard input closes.

It is a process of its own because llama.cpp writes to the terminal and aborts on a damaged file.
Waiting on the pipe ends it with its parent, even one that is killed.
"""

import importlib
import json
import os
import sys


def main() -> None:
    """Read the options from the first line of input, and print the address once it serves."""
    xllamacpp = importlib.import_module("xllamacpp")  # It is compiled, and has no stubs.
    options = json.loads(sys.stdin.readline())
    params = xllamacpp.CommonParams()
    params.model.path = options["path"]
    params.hostnames, params.port = ["127.0.0.1"], 0
    params.api_keys = [options["key"]]
    params.n_ctx, params.n_parallel = options["context"], 1
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = options["threads"]
    # On a CPU this is the faster way, by about a quarter.
    params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    params.cache_prompt = True
    params.cache_ram_mib = 1024  # Keeps each role's prefix while another role has the one slot.
    params.ui = False
    params.verbosity = 1
    server = xllamacpp.Server(params)
    print(f"listening on {server.listening_address}", flush=True)
    sys.stdin.read()
    os._exit(0)  # A clean shutdown would wait for the reply being written.


if __name__ == "__main__":
    main()
