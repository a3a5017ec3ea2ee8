#!/bin/sh
# In a guest: serves NFS, and runs jobs on two hosts that each have their own client, and so their own cache.
# Usage: nfs.sh BUILD          nfs.sh HOST COMMAND, as the agent that starts a host
set -eu

case $1 in host?)
    host=$1
    shift
    exec unshare --mount --uts sh -ec "hostname $host; mount --bind /run/client${host#host} /run/work; $*"
    ;;
esac

build=$1
export LD_LIBRARY_PATH="$build/guest/usr/lib/x86_64-linux-gnu:$build/guest/lib/x86_64-linux-gnu"
mount -t tmpfs none /var/lib
mkdir -p /var/tmp/served /var/lib/nfs/v4recovery /run/client0 /run/client1 /run/work
touch /var/lib/nfs/etab
ip link add v0 up type veth peer name v1
ip link set v1 up
ip address add 10.9.0.1/24 dev v0
# The server takes both mounts for one client, so it would not recall a delegation for the other's write.
echo 0 >/proc/sys/fs/leases-enable
mount -t nfsd none /proc/fs/nfsd
echo 10 >/proc/fs/nfsd/nfsv4gracetime
"$build/guest/usr/sbin/exportfs" -i -o rw,no_root_squash,fsid=0,no_subtree_check 127.0.0.1:/var/tmp/served
"$build/guest/usr/sbin/rpc.mountd" --no-nfs-version 3
"$build/guest/usr/sbin/rpc.nfsd" --no-nfs-version 3 4
unset LD_LIBRARY_PATH
for client in 0 1; do
    mount -t nfs4 -o nosharecache,vers=4.2,addr=127.0.0.1 127.0.0.1:/ /run/client$client
done
mount --bind /run/client0 /run/work
cd /run/work

run() {
    "$build/bin/mpiexec" --agent "$0" --node-timeout 60 --start-timeout 120 --map-by node "$@" </dev/null
}

export TMPDIR=/run/work ON_NFS=1
run -H host0:2,host1:1 -n 3 "$build/tests/mpi/io/calls" | grep finished
run -H host0:2,host1:1 -n 3 "$build/tests/mpi/io/random" 2000 40 | grep finished
run -H host0,host1 --on-failure continue "$build/tests/mpi/io/corners" | grep finished
export TMPDIR=/run

program="$build/tests/snapshots/unchanged"
mkdir plain rolled resumed
(cd plain && run -H host0,host1 "$program" 200 0 files >/run/plain)
(cd rolled && run -H host0,host1 --on-failure rollback --snapshot-every 2 --inject rank=1@15s \
    "$program" 200 100000 files >/run/rolled 2>/run/said)
grep 'back to' /run/said
status=0
(cd resumed && run -H host0,host1 --checkpoint-dir ../saved --suspend-after 10 "$program" 200 100000 files >/run/resumed) ||
    status=$?
[ "$status" = 75 ]
(cd resumed && run -H host1,host0 --resume ../saved >>/run/resumed)
for each in rolled resumed; do
    cmp /run/plain /run/$each
    diff -r /var/tmp/served/plain /var/tmp/served/$each
done
