"""`python3 -m harness [BUILD...]` fills the cache ahead of the tests and says what is where."""

import sys

from . import Unavailable, builds

for name in sys.argv[1:] or builds.ALL:
    try:
        print(f"PHP {name}: {builds.get(name).binary}", flush=True)
    except Unavailable as reason:
        print(f"PHP {name} is unavailable: {reason}", flush=True)
