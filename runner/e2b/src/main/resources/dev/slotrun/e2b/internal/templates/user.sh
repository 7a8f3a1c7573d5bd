#!/bin/sh
# A USER step: makes the account, with a home and no sudo, unless it is there. Images differ in their tools for that.
set -eu
name=$1
case $name in *[!0-9]*) ;; *) echo "USER $name is a number; give the user's name" >&2; exit 1 ;; esac
touch /etc/group
while IFS=: read -r known _; do [ "$known" != "$name" ] || exit 0; done </etc/passwd
id=1000
while cut -d: -f3 /etc/passwd /etc/group | grep -qx $id; do id=$((id + 1)); done
group=$(while IFS=: read -r known _ number _; do [ "$known" != "$name" ] || echo "$number"; done </etc/group)
[ -n "$group" ] || { group=$id; echo "$name:x:$id:" >>/etc/group; }
echo "$name:x:$id:$group::/home/$name:/bin/bash" >>/etc/passwd
[ ! -f /etc/shadow ] || echo "$name:!:::::::" >>/etc/shadow
if [ ! -e "/home/$name" ]; then
  mkdir -p "/home/$name"
  [ ! -d /etc/skel ] || cp -R /etc/skel/. "/home/$name"
fi
chown -hR "$id:$group" "/home/$name"
