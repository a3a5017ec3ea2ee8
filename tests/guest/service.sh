#!/bin/sh
# The Debian package under systemd, in a guest. Usage: service.sh PACKAGE LATER-PACKAGE
set -eu

trap '[ $? = 0 ] || journalctl -u holdfastd --no-pager' EXIT

await() {
    tries=100
    until "$@"; do
        [ $((tries -= 1)) -gt 0 ]
        sleep 0.2
    done
}

field() {
    holdfast "$1" --json | sed -n "s/.*\"$2\": \\([0-9]*\\).*/\\1/p"
}

field_is() {
    test "$(field "$1" "$2")" "$3" "$4"
}

is_running() {
    holdfast status | grep -q running
}

has_one_job_cgroup() {
    [ "$(find /sys/fs/cgroup/system.slice/holdfastd.service -name "job-*" | wc -l)" = 1 ]
}

# Reading every package's list of files takes minutes under emulation.
cp -a /var/lib/dpkg/status /var/lib/dpkg/alternatives /tmp
mount -t tmpfs none /var/lib/dpkg
mv /tmp/status /tmp/alternatives /var/lib/dpkg
mkdir /var/lib/dpkg/info /var/lib/dpkg/updates
echo 1 >/var/lib/dpkg/info/format
dpkg --install --no-triggers "$1" 2>/tmp/warnings || { tail /tmp/warnings; exit 1; }
holdfast keygen /etc/holdfast/key
printf 'name = guest\nslots = 3\n' >/etc/holdfast/holdfastd.conf
systemctl enable --now holdfastd
await is_running
cd /tmp
steady=$(mpiexec.holdfast --detach -n 1 sh -c 'echo $$ >steady; exec sleep 10000')
await test -s steady
daemon=$(systemctl show --value -p MainPID holdfastd)
grep "holdfastd.service/job-$steady" "/proc/$(cat steady)/cgroup"

sed -i 's/slots = 3/slots = 4/' /etc/holdfast/holdfastd.conf
systemctl reload holdfastd
await field_is nodes slots = 4
echo 'slot = 5' >>/etc/holdfast/holdfastd.conf
if systemctl reload holdfastd; then exit 1; fi
sed -i '$d' /etc/holdfast/holdfastd.conf

before=$(field nodes link_version)
dpkg --install --no-triggers "$2" 2>/tmp/warnings || { tail /tmp/warnings; exit 1; }
await field_is nodes link_version -gt "$before"
[ "$(systemctl show --value -p MainPID holdfastd)" = "$daemon" ]

status=0
mpiexec.holdfast -n 1 --mem-per-rank 30M dd if=/dev/zero of=/dev/null bs=200M count=1 2>said || status=$?
[ "$status" = 137 ]
grep 'out of memory: the job is limited to 30 MiB' said
mpiexec.holdfast -n 1 --mem-per-rank 30M dd if=/dev/zero of=/dev/null bs=10M count=1

# A process that has left its rank's session and environment is still in the cgroup.
mpiexec.holdfast -n 1 --grace 1 sh -c 'env -i setsid sh -c "echo \$\$ >escaped; exec sleep 10000" & sleep 2'
await test ! -e "/proc/$(cat escaped)"
await has_one_job_cgroup

kill -0 "$(cat steady)"
holdfast ranks "$steady" | grep running
systemctl stop holdfastd
[ "$(systemctl show --value -p Result holdfastd)" = success ]
