#!/bin/bash
# A WORKDIR step: the folders that it has to make go to the current user.
set -eu
folder=$1 user=$2
first=$folder
while [ ! -e "${first%/*}/" ]; do first=${first%/*}; done
[ ! -d "$folder" ] || exit 0
mkdir -p -- "$folder"
chown -R "$user:$(id -g "$user")" "$first"
