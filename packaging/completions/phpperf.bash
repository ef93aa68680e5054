# shellcheck shell=bash
# Commands and options come from --help at each use, so they are always those of the program.
_phpperf() {
    local current=$2 previous=$3 words word
    for word in "${COMP_WORDS[@]:2:COMP_CWORD > 2 ? COMP_CWORD - 2 : 0}"; do
        if [[ $word == -- ]]; then
            [[ $previous != -- ]] || mapfile -t COMPREPLY < <(compgen -c -- "$current")
            return
        fi
    done
    if ((COMP_CWORD == 1)); then
        words="--help --version $("$1" --help | awk '/^  [a-z]/ { print $1 }')"
    elif [[ $previous == -p || $previous == --pid ]]; then
        words=$(pgrep 'php|apache|httpd' 2>/dev/null)
    elif [[ $current == -* ]]; then
        words=$(ARGP_HELP_FMT=rmargin=1000 "$1" "${COMP_WORDS[1]}" --help 2>/dev/null |
            sed -nE 's/^ {2,6}(-., )?(--[a-z-]+).*/\2/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "${words-}" -- "$current")
}
complete -o default -F _phpperf phpperf
