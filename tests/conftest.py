import os

from hypothesis import settings

# As under the command. Tests run side by side, so more threads would only compete.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

os.environ["SYSID_OFFLINE"] = "1"  # no test downloads a public record

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
