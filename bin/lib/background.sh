# shellcheck shell=sh
# Sourced by bin/test. Runs checks beside the foreground's work, and keeps their output apart.

background_logs=$(mktemp -d)
background_pids=

end_background() {
  # shellcheck disable=SC2086
  [ -z "$background_pids" ] || kill $background_pids 2>/dev/null || true
  rm -rf "$background_logs"
}
trap end_background EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

# Starts the command $2..., under the title $1.
in_background() {
  background_log=$(mktemp "$background_logs/XXXXXX")
  echo "$1" >"$background_log"
  shift
  "$@" >>"$background_log" 2>&1 &
  ln -s "$background_log" "$background_logs/$!"
  background_pids="$background_pids $!"
}

# Waits for each command and shows its output. Fails if any of them did.
await_background() {
  background_status=0
  for pid in $background_pids; do
    verdict=passed
    wait "$pid" || verdict=FAILED background_status=1
    tail -n +2 "$background_logs/$pid"
    say "$verdict: $(head -n 1 "$background_logs/$pid")"
  done
  background_pids=
  return $background_status
}
