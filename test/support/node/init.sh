#!/usr/bin/env bash
# Usage: init.sh DIR COMMAND...
# Process 1 of the test node. It makes fresh namespaces look like a machine, runs COMMAND and reaps
# orphans meanwhile. When it exits, the kernel ends every daemon and pod.
set -euo pipefail
[[ $$ == 1 ]] || { echo 'init.sh changes mounts and the network: start it through isolate.sh.' >&2; exit 1; }
dir=$1
shift

# Until /proc is remounted, it shows the process id by which the host knows us.
read -r pid _ </proc/self/stat
echo "$pid" >"$dir/init.pid"
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t tmpfs -o mode=755 tmpfs /run
hostname node1

# The daemons keep their default paths, and the host's stay untouched.
for folder in /var/lib /var/log; do
  mkdir -p "$dir$folder"
  mount --bind "$dir$folder" "$folder"
done

cover() {
  printf '%s\n' "${@:2}" >"$dir/${1//\//-}"
  mount --bind "$dir/${1//\//-}" "$1"
}
cover /etc/hosts '127.0.0.1 localhost' '10.244.0.1 node1'
cover /etc/resolv.conf 'nameserver 10.244.0.1'
# The kubelet insists on these settings, which are not namespaced.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  cover "/proc/sys/${setting%=*}" "${setting#*=}"
done

mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
while IFS=: read -r _ controllers _; do
  [[ $controllers ]] || continue
  mkdir "/sys/fs/cgroup/${controllers#name=}"
  mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
done </proc/self/cgroup
mount --make-rshared /

# There is no default route: nothing in here can reach the host or the internet.
ip link set lo up
ip link add cni0 address 02:00:0a:f4:00:01 type bridge
ip addr add 10.244.0.1/24 dev cni0
ip link set cni0 up
ip route add 10.96.0.0/16 dev cni0
echo 1 >/proc/sys/net/ipv4/ip_forward
echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables

"$@"
