"""`python3 -m harness [packaged|compiled|BUILD...]` fills the cache and says what is where."""

import signal
import sys

from . import Unavailable, builds

GROUPS = {
    "compiled": builds.COMPILED,
    "packaged": tuple(name for name in builds.ALL if name not in builds.COMPILED),
}

# Ending by an exception removes the half-built trees.
signal.signal(signal.SIGTERM, signal.default_int_handler)
for word in sys.argv[1:] or builds.ALL:
    for name in GROUPS.get(word, (word,)):
        try:
            print(f"PHP {name}: {builds.get(name).binary}", flush=True)
        except Unavailable as reason:
            print(f"PHP {name} is unavailable: {reason}", flush=True)
