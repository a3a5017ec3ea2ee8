# The launcher's tests against real servers, which are unpacked here and never installed.
SERVERS ?= build/servers
export SERVERS

.PHONY: sshd
sshd:
	@tests/support/packages.sh unpack $(SERVERS)/ssh openssh-server

test: sshd
