#!/bin/bash
# A COPY step. The archive holds paths from the root of the client's context.
set -eu
shopt -s dotglob nullglob
archive=$1 source=${2%/} target=$3 workdir=$4 user=$5 owner=$6 mode=$7
if [[ $target != /* ]]; then
  [ -n "$workdir" ] || while IFS=: read -r name _ _ _ _ home _; do [ "$name" != "$user" ] || workdir=$home; done </etc/passwd
  target=$workdir/$target
fi
[[ $owner == *:* ]] || owner=$owner:$(id -g "$owner" 2>/dev/null || echo "$owner")

make_folder() {
  [ ! -d "$1/" ] || return 0
  make_folder "${1%/*}"
  [ -d "$1" ] || { mkdir -- "$1"; chown "$owner" "$1"; }
}

# Folders that are there already keep their owner, their mode and their other files.
merge() {
  local entry new=()
  for entry in "$1"/*; do
    if [[ -d $entry && ! -L $entry && -d $2/${entry##*/} ]]; then merge "$entry" "$2/${entry##*/}"; else new+=("$entry"); fi
    [ ${#new[@]} -lt 500 ] || { mv -f -- "${new[@]}" "$2/"; new=(); }
  done
  [ ${#new[@]} = 0 ] || mv -f -- "${new[@]}" "$2/"
}

unpacked=${archive%/*}/files
mkdir "$unpacked"
tar -xpof "$archive" -C "$unpacked"
rm "$archive"
path=$unpacked$source
[[ -e $path || -L $path ]] || { echo "the upload holds no ${source#/}; check the source and the ignored files" >&2; exit 1; }
chown -hR "$owner" "$path"
[[ -z $mode || -L $path ]] || chmod -R "$mode" "$path"
if [[ -d $path && ! -L $path ]]; then
  make_folder "$target"
  merge "$path" "$target"
else
  [[ $target != */ && $target != */. && ! -d $target ]] || target=$target/${path##*/}
  make_folder "${target%/*}"
  mv -f -- "$path" "$target"
fi
rm -rf "${archive%/*}"
