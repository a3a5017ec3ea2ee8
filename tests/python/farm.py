"""A pool's program. Its first argument names a scene, and the second a folder for the marks that the tasks leave."""

import os
import signal
import sys
import time
from pathlib import Path

import holdfast

TASKS = 1000
FOLDER = Path(sys.argv[2])
offset = 0


class Odd(Exception):
    pass


def is_first(mark):
    try:
        (FOLDER / mark).mkdir()
    except FileExistsError:
        return False
    return True


def square(number):
    if number % 100 == 50 and is_first(f"killed-{number}"):
        os.kill(os.getpid(), signal.SIGKILL)
    # The test cuts a node off at this point.
    if number == 500 and is_first("halfway"):
        while not (FOLDER / "cut").exists():
            time.sleep(0.01)
    return number * number + offset


def set_offset(value):
    global offset
    offset = value


def fail(how):
    if how == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if how == "raise":
        raise Odd(how)
    return sys.exit(3) if how == "exit" else lambda: None


def losses():
    with holdfast.Pool(4, set_offset, [7]) as pool:
        assert list(pool.map(square, range(TASKS))) == [number * number + 7 for number in range(TASKS)]


def errors():
    with holdfast.Pool(2, max_attempts=2) as pool:
        assert type(pool.submit(fail, "die").exception()) is holdfast.WorkerLost
        raised = pool.submit(fail, how="raise").exception()
        assert type(raised) is Odd and "in fail" in str(raised.__cause__)
        assert type(pool.submit(fail, "exit").exception()) is SystemExit
        assert "pickle" in str(pool.submit(fail, "unpicklable").exception())
        assert "pickle" in str(pool.submit(lambda: 1).exception())
        assert pool.submit(bytes, 5 << 20).result() == bytes(5 << 20)
    # This one is left open.
    assert holdfast.Pool().submit(abs, -1).result() == 1


if __name__ == "__main__" or sys.argv[1] == "unguarded":
    {"losses": losses, "errors": errors, "unguarded": errors}[sys.argv[1]]()
    print("finished")
