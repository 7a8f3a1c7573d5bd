# shellcheck shell=sh
# Sourced. Reads each candidate's release file, which is far quicker than starting it.

# Where bin/slotrun installs tools that the host lacks. Root's go where every user can read them.
shared_tools=/var/cache/slotrun
own_tools=${XDG_CACHE_HOME:-${HOME:-/nonexistent}/.cache}/slotrun

# Whether the paths $@ are all root's. Whoever owns a tool could run anything as whoever uses it.
are_roots() {
  [ -z "$(find "$@" -maxdepth 0 ! -user 0 2>&1)" ]
}

is_java_25() {
  [ -x "$1/bin/$2" ] && [ -r "$1/release" ] || return 1
  while IFS='".' read -r key major _; do
    if [ "$key" = JAVA_VERSION= ]; then
      [ "$major" -ge 25 ] 2>/dev/null
      return
    fi
  done <"$1/release"
  return 1
}

# Sets java_home to the first Java 25 or later that has the program $1.
find_java() {
  java_home=${JAVA_HOME:-}
  is_java_25 "$java_home" "$1" && return
  if java_home=$(command -v "$1") && java_home=$(readlink -f "$java_home"); then
    java_home=${java_home%/bin/*}
    is_java_25 "$java_home" "$1" && return
  fi
  for java_home in /usr/lib/jvm/*; do
    is_java_25 "$java_home" "$1" && return
  done
  java_home=$shared_tools/jdk/lib/jvm
  is_java_25 "$java_home" "$1" && are_roots "$shared_tools" "$shared_tools/jdk" && return
  java_home=$own_tools/jdk/lib/jvm
  # The service's unit names that same cache.
  [ "$own_tools" != "$shared_tools" ] && is_java_25 "$java_home" "$1"
}
