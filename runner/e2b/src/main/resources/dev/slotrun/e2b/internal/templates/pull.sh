#!/bin/bash
# Fetches an image and unpacks it to the folder that the launcher takes it from.
set -euo pipefail
image=$1 logins=$2 verify=$3 variables=$4
layout=/var/tmp/image:pulled root=/unpacked-image
skopeo --insecure-policy copy --retry-times 2 --src-authfile "$logins" --src-tls-verify="$verify" --remove-signatures \
  "docker://$image" "oci:$layout"
skopeo inspect --config "oci:$layout" | jq -c '.config.Env // []' >"$variables"
umoci raw unpack --image "$layout" $root
# Links lead to this sandbox's own files, so they count as found.
for needed in bin/sh etc/passwd; do
  [[ -e $root/$needed || -L $root/$needed ]] ||
    { echo "the image has no /$needed; use one of the Debian, Fedora, Arch or Alpine families" >&2; exit 1; }
done
# The mark that a sandbox's network files have been written.
rm -rf $root/etc/slotrun
