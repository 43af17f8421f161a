import gc
import os
import signal

from hypothesis import settings

# As under the command. Tests run side by side, so more threads would only compete.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# As under the command too. Compiling makes many lasting objects, and each search of them copies a forked worker's heap.
gc.set_threshold(200_000, 20, 20)
# Or each process that a test starts would compile our source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# A shell's background job ignores SIGINT, and so would every process that a test starts. A handler is not inherited.
signal.signal(signal.SIGINT, signal.default_int_handler)

os.environ["SYSID_OFFLINE"] = "1"  # no test downloads a public record

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
