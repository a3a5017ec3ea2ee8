#!/bin/sh
# An agent that takes any host for this machine, except those whose names begin with "dead", "silent" or "shy".
# If AGENT_LOG is set, it appends "FROM TO" to that file.
host=$1
shift
[ -z "${AGENT_LOG-}" ] || echo "${AGENT_HOST-home} $host" >>"$AGENT_LOG"
case $host,${AGENT_HOST-home} in
dead*) echo "agent: no route to $host" >&2 && exit 255 ;;
silent*) exec sleep 600 ;;
shy*,home) ;;
shy*) echo "agent: $host admits only the launcher" >&2 && exit 255 ;;
esac
AGENT_HOST=$host exec sh -c "exec $*"
