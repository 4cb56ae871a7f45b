#!/usr/bin/env bash
# `npm test`.
set -uo pipefail

[[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --no-audit --no-fund || exit
(($# == 0)) || exec vitest run "$@"

# Kubernetes is written in Go, and spends much of its time collecting garbage.
export GOGC=400

failed=()
lint_log=$(mktemp)
REMIT_RECAP=$(mktemp)
export REMIT_RECAP
trap 'rm -f "$lint_log" "$REMIT_RECAP"' EXIT

# The tests often wait, and lint uses that time.
nice -n 19 npm run lint >"$lint_log" 2>&1 &
lint=$!

# Test files run side by side, and must not all try to install the same programs.
node scripts/programs.ts || failed+=('installing programs')
vitest run || failed+=('unit and cluster tests')
node scripts/node.ts run --if-possible vitest run --project='node*' || failed+=('node tests')
wait "$lint" || failed+=(lint)
cat "$lint_log"

((${#failed[@]} == 0)) || {
  cat "$REMIT_RECAP" >&2
  printf 'FAILED: %s\n' "${failed[@]}" >&2
  exit 1
}
