import os

import pytest

from support import holdfast, hosts


@pytest.fixture(autouse=True)
def no_system_daemon():
    if os.path.exists(holdfast.SYSTEM_SOCKET):
        pytest.skip("these tests must not reach this machine's own daemon")


@pytest.fixture
def private():
    """A client on a host of its own."""
    if reason := hosts.why_unavailable():
        pytest.skip(reason)
    with hosts.Network(1) as network:
        yield holdfast.Client(network.command(0))
