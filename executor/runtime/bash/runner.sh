# shellcheck shell=bash disable=SC1090,SC2064,SC2317
# The Bash runner of a session. A cell is NUL-terminated fields on descriptor 3: the variables to
# export (NAME=value) or to unset (NAME), an empty field, and the code.
#
# One subshell runs the cells, and so keeps variables, functions and jobs. When `exit`, `set -e` or
# an interrupt ends it, that ends the cell, and the next subshell starts from what it saved.

exec {sandgate_channel}<&3 3<&-
sandgate_state=/tmp/.bash-state
sandgate_cell=/tmp/.cell
sandgate_start=
sandgate_chained=
sandgate_pid=
sandgate_on_exit=
sandgate_own='^(BASH.*|COMP_.*|EPOCH.*|FUNCNAME|GROUPS|LINENO|S?RANDOM|SECONDS|_|sandgate_.*)$'

sandgate_save() {
  local IFS=$' \t\n' sandgate_name sandgate_names=()
  for sandgate_name in $(builtin compgen -v); do
    [[ $sandgate_name =~ $sandgate_own || $sandgate_name == IFS ]] ||
      sandgate_names+=("$sandgate_name")
  done
  builtin declare -p "${sandgate_names[@]}"
  builtin shopt -p
  builtin declare -f
  builtin umask -p
  builtin printf 'cd %q\n' "$PWD"
} >|"$sandgate_state"

# Options are for one cell: with `set -e` or `set -u`, the next would fail in surprising places.
sandgate_end_cell() {
  builtin set +efuvxC +o pipefail
  IFS=$' \t\n'
  builtin trap : INT
  if [[ -d ${OUTPUT_DIR-} && $PWD != "$OUTPUT_DIR" ]]; then
    /bin/rmdir "$OUTPUT_DIR" "${OUTPUT_DIR%/*}" # Only empty folders go.
  fi
  sandgate_save
}

# A cell's own EXIT trap is set aside for the end of the cell, so that it does not replace ours.
trap() {
  local sandgate_signal sandgate_others=()
  [[ ${1-} != -- ]] || shift
  if [[ $BASHPID != "$sandgate_pid" || $# -lt 2 || $1 == -[lp] ]]; then
    builtin trap "$@"
    return
  fi
  for sandgate_signal in "${@:2}"; do
    case ${sandgate_signal^^} in
      EXIT | 0) sandgate_on_exit=${1#-} ;;
      *) sandgate_others+=("$sandgate_signal") ;;
    esac
  done
  ((${#sandgate_others[@]} == 0)) || builtin trap -- "$1" "${sandgate_others[@]}"
}

# Takes the cell's exit code, which the trap finds in `$?`.
sandgate_run_exit_trap() {
  local sandgate_trap=$sandgate_on_exit
  sandgate_on_exit=
  [[ -z $sandgate_trap ]] || { (exit "$1") && :; builtin eval "$sandgate_trap"; } {sandgate_channel}<&-
}

sandgate_receive() {
  while IFS= builtin read -r -d '' -u "$sandgate_channel" sandgate_code; do
    case $sandgate_code in
      "") IFS= builtin read -r -d '' -u "$sandgate_channel" sandgate_code && return ;;
      *=*) builtin export "${sandgate_code?}" ;;
      *) builtin unset "$sandgate_code" ;;
    esac
  done
  builtin kill -KILL $$ "$BASHPID" # The gateway has left.
}

# Models write `cd app && make` also where they expect each command to start afresh. If the next cell
# opens by reading or entering `app`, which would fail inside it, it starts outside.
sandgate_choose_folder() {
  local entered=${PWD#"$sandgate_start"/} blank=$' \t' end=$';&|<>#\n'
  entered=${entered%%/*}
  local opening="^([[:space:]]|#[^"$'\n'"]*"$'\n'")*(cd|pushd|ls|tree|cat|head|tail|wc|du|git clone)"
  if [[ -n $sandgate_chained && -n $entered && ! -e $entered && "$sandgate_code;" =~ \
    $opening([$blank][^$end]*)?[$blank](\./)?"$entered"[/$blank$end] ]]; then
    builtin cd -- "$sandgate_start" 2>/dev/null &&
      builtin printf 'sandgate: this cell starts in %s, outside %s.\n' "$PWD" "$entered" >&2
  fi
  # After a cell without `cd`, the folder that was left is still the one to return to.
  local any_cd='(^|[^[:alnum:]_])cd ' chained_cd='(^|[^[:alnum:]_])cd [^;&|'$'\n'']+&&'
  if [[ $sandgate_code =~ $any_cd ]]; then
    sandgate_start=$PWD sandgate_chained=
    [[ ! $sandgate_code =~ $chained_cd ]] || sandgate_chained=yes
  fi
}

sandgate_begin_cell() {
  sandgate_choose_folder
  [[ -z ${OUTPUT_DIR-} ]] || /bin/mkdir -p "$OUTPUT_DIR"
  sandgate_pid=$BASHPID
  builtin trap 'sandgate_run_exit_trap $?; { sandgate_end_cell; } 2>/dev/null' EXIT
  builtin trap 'exit 130' INT
  builtin printf '{"type":"started","pid":%d}\n' $$ >&"$sandgate_channel"
}

sandgate_report() {
  builtin printf '{"type":"done","exit_code":%d}\n' "$1" >&"$sandgate_channel"
}

trap : INT
: >"$sandgate_state"
printf . >&"$sandgate_channel"
while :; do
  (
    trap : INT
    source "$sandgate_state" 2>/dev/null
    sandgate_receive
    # The workspace is there only from the first cell on.
    [[ -s $sandgate_state ]] || cd "${SANDGATE_FOLDER:-/mnt/data}" || exit
    while :; do
      sandgate_begin_cell
      # The file gives errors their line numbers. If /tmp is full, the cell may be what frees it.
      if builtin printf '%s\n' "$sandgate_code" 2>/dev/null >|"$sandgate_cell"; then
        sandgate_code="builtin source $sandgate_cell"
      fi
      # Bash puts back what is redirected here, and so undoes a cell's `exec >log`.
      builtin eval "$sandgate_code" {sandgate_channel}<&- </dev/null 99>&1 >&99 99>&2 2>&99 99>&-
      { sandgate_status=$? && builtin set +evx; } 2>/dev/null
      builtin trap - ERR DEBUG RETURN # A function could not clear them for its caller.
      sandgate_run_exit_trap "$sandgate_status"
      sandgate_end_cell 2>/dev/null
      sandgate_report "$sandgate_status"
      sandgate_receive
    done
  )
  sandgate_report $?
done
