# shellcheck shell=bash
# Runs cells in one bash. agent/contexts.py describes what it reads and writes.
trap : INT
echo '{"type":"end"}' >&3
while IFS= read -r -d '' __code <&3; do
  __undo=
  while IFS= read -r -d '' __pair <&3 && [ -n "$__pair" ]; do
    __name=${__pair%%=*}
    __undo+="unset ${__name@Q}; $(declare -p -- "$__name" 2>/dev/null)"$'\n'
    export "${__pair?}"
  done
  # Sourced, so that an interrupt can return from it and its declarations are global.
  trap 'return 130 2>/dev/null' INT
  # shellcheck source=/dev/null
  source /dev/fd/4 4<<<"$__code" 3>&-
  __status=$?
  trap : INT
  eval "$__undo"
  if [ $__status != 0 ]; then
    printf '{"type":"error","name":"ExitStatus","value":"%d","traceback":"exit status %d"}\n' $__status $__status >&3
  fi
  echo '{"type":"end"}' >&3
done
