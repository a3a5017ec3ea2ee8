"""The environment in which the tests of GPU buffers find their driver: the stand-in, unless REAL_GPU is set."""

import os

from support import jobs

STAND_IN = {"LD_LIBRARY_PATH": ":".join(filter(None, [jobs.program("gpu"), os.environ.get("LD_LIBRARY_PATH")]))}
ENVIRONMENT = {} if os.environ.get("REAL_GPU") else STAND_IN
