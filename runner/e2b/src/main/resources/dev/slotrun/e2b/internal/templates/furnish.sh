#!/bin/sh
# Adds to an image what E2B adds. Only bash is needed; the build goes on without the rest.
set -eu
has() { command -v "$1" >/dev/null; }
iproute=iproute2 procps=procps
if has dnf || has microdnf || has yum; then iproute=iproute procps='procps-ng'; fi
if has pacman; then procps='procps-ng'; fi
missing=
for tool in bash sudo curl git jq socat less tar gzip find:findutils "ss:$iproute" "pgrep:$procps"; do
  has "${tool%:*}" || missing="$missing ${tool#*:}"
done

install() {
  if has apt-get; then
    apt-get -q update && DEBIAN_FRONTEND=noninteractive apt-get -q install -y --no-install-recommends "$@"
  elif has apk; then apk add --no-cache "$@"
  elif has dnf; then dnf install -y "$@"
  elif has microdnf; then microdnf install -y "$@"
  elif has yum; then yum install -y "$@"
  elif has pacman; then pacman -Sy --noconfirm --needed "$@"
  else false
  fi
}
# shellcheck disable=SC2086
[ -z "$missing" ] || install ca-certificates $missing || echo "these could not be installed, and are missing:$missing" >&2
[ -x /bin/bash ] || { echo "the image has no /bin/bash, which runs every command; use one that has it" >&2; exit 1; }
mkdir -p /etc/sudoers.d /tmp /root
chmod 1777 /tmp
echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/user
chmod 440 /etc/sudoers.d/user
