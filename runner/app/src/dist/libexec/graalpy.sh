# shellcheck shell=sh
# Sourced. Only a command that names the graalpy engine pays for its jars and its start-up cache.

names_graalpy() {
  previous=
  for word in "$@"; do
    case $previous=$word in
      *=--) return 1 ;;
      --engine=[Gg][Rr][Aa][Aa][Ll][Pp][Yy] | *=--engine=[Gg][Rr][Aa][Aa][Ll][Pp][Yy] | *=--allow-graalpy*) return 0 ;;
    esac
    previous=$word
  done
  return 1
}
