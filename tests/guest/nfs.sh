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
exec 3>&1
export LD_LIBRARY_PATH="$build/guest/usr/lib/x86_64-linux-gnu:$build/guest/lib/x86_64-linux-gnu"
mount -t tmpfs none /var/lib
mkdir -p /var/tmp/served /var/lib/nfs/v4recovery /run/client0 /run/client1 /run/work
touch /var/lib/nfs/etab
mount -t nfsd none /proc/fs/nfsd
echo 10 >/proc/fs/nfsd/nfsv4gracetime
"$build/guest/usr/sbin/exportfs" -i -o rw,async,no_root_squash,fsid=0,no_subtree_check 10.9.0.0/16:/var/tmp/served
"$build/guest/usr/sbin/rpc.mountd" --no-nfs-version 3
"$build/guest/usr/sbin/rpc.nfsd" --no-nfs-version 3 4
unset LD_LIBRARY_PATH
# The server tells clients apart by their host names, and the kernel keeps one client for each network namespace.
for client in 0 1; do
    ip netns add client$client
    ip link add v$client up type veth peer name eth0 netns client$client
    ip address add 10.9.$client.1/24 dev v$client
    ip -n client$client address add 10.9.$client.2/24 dev eth0
    ip -n client$client link set eth0 up
    nsenter --net=/run/netns/client$client unshare --uts sh -ec "hostname host$client
        mount -t nfs4 -o vers=4.2,addr=10.9.$client.1,clientaddr=10.9.$client.2 10.9.$client.1:/ /run/client$client"
done
mount --bind /run/client0 /run/work
cd /run/work

run() {
    echo "mpiexec $*" >&3
    "$build/bin/mpiexec" --agent "$0" --node-timeout 60 --start-timeout 120 --map-by node "$@" </dev/null
}

export TMPDIR=/run/work ON_NFS=1
run -H host0:2,host1:1 -n 3 "$build/tests/mpi/io/calls" | grep finished
run -H host0:2,host1:1 -n 3 "$build/tests/mpi/io/random" 2000 40 | grep finished
run -H host0,host1 --on-failure continue "$build/tests/mpi/io/corners" | grep finished
export TMPDIR=/run

program="$build/tests/snapshots/unchanged"
mkdir plain rolled resumed
(cd plain && run -H host0,host1 "$program" 60 0 files >/run/plain)
(cd rolled && run -H host0,host1 --on-failure rollback --snapshot-every 4 --inject rank=1@15s \
    "$program" 60 400000 files >/run/rolled 2>/run/said)
grep 'rolling the job back' /run/said
status=0
(cd resumed && run -H host0,host1 --checkpoint-dir ../saved --suspend-after 10 "$program" 60 400000 files >/run/resumed) ||
    status=$?
[ "$status" = 75 ]
(cd resumed && run -H host1,host0 --resume ../saved >>/run/resumed)
for each in rolled resumed; do
    cmp /run/plain /run/$each
    diff -r /var/tmp/served/plain /var/tmp/served/$each
done

ring="$build/examples/ring_checkpoint"
run -H host0,host1 --checkpoint-dir ring "$ring" 30 0 >/run/first
run -H host1,host0 --checkpoint-dir ring "$ring" 30 0 >/run/second
grep 'resumed at step 30' /run/second
grep -F -f /run/first /run/second
"$build/bin/holdfast" checkpoints /run/client1/ring --verify
