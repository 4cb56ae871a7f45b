#!/usr/bin/env bash
# Usage: isolate.sh DIR COMMAND...
# Runs COMMAND under init.sh, in cgroups and namespaces of its own, then removes the cgroups and DIR.
# Processes, mounts, the bridge and the firewall rules go with the namespaces, which have no names to delete.
set -euo pipefail
dir=$1
cgroups=()

clean_up() {
  for cgroup in "${cgroups[@]}"; do
    # The kernel needs a moment to empty a cgroup whose processes were killed.
    for _ in {1..100}; do
      find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null && break
      sleep 0.1
    done
  done
  rm -rf --one-file-system "$dir"
}
trap clean_up EXIT

while IFS=: read -r _ controllers path; do
  [[ $controllers ]] || continue
  parent=/sys/fs/cgroup/${controllers#name=}$path
  cgroup=$parent/${dir##*/}
  mkdir "$cgroup"
  cgroups+=("$cgroup")
  if [[ $controllers == cpuset ]]; then
    for setting in cpuset.cpus cpuset.mems; do cat "$parent/$setting" >"$cgroup/$setting"; done
  elif [[ -f $cgroup/cpu.shares ]]; then
    # By default the whole node would compete as one process, and starve on a busy machine.
    echo $((10 * 1024)) >"$cgroup/cpu.shares"
  fi
done </proc/self/cgroup

(
  for cgroup in "${cgroups[@]}"; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done
  exec unshare --net --mount --propagation private --pid --cgroup --uts --ipc --fork --kill-child \
    bash "${0%/*}/init.sh" "$@"
)
