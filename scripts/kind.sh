#!/usr/bin/env bash
# `npm run kind [-- HELM_FLAGS]`: builds the image and installs the chart on a kind cluster named remit.
set -euo pipefail

for program in docker kind helm; do
  command -v "$program" >/dev/null || {
    echo "npm run kind needs docker, kind and helm, and $program is not on PATH." >&2
    exit 2
  }
done

# The tag follows the content, so that running this again after an edit replaces the pods.
id=$(docker build --quiet .)
tag=dev-${id: -12}
docker tag "$id" "remit:$tag"

grep -qx remit <<<"$(kind get clusters)" || kind create cluster --name remit --wait 2m
kind load docker-image "remit:$tag" --name remit
helm upgrade --install remit charts/remit --kube-context kind-remit \
  --namespace remit-system --create-namespace --set image.tag="$tag" --wait "$@"
