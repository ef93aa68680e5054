#compdef phpperf
# Commands and options come from --help at each use, so they are always those of the program.

local program=$words[1] separator=$words[(i)--]
local -a choices

if (( CURRENT == 2 )); then
    choices=(${(f)"$($program --help | sed -nE 's/^  ([a-z-]+) +/\1:/p')"})
    _describe command choices
elif (( separator < CURRENT )); then
    shift $separator words
    (( CURRENT -= separator ))
    _normal
elif [[ $words[CURRENT-1] == (-p|--pid) ]]; then
    _pids
elif [[ $PREFIX == -* && $PREFIX != *=* ]]; then
    choices=(${(f)"$(ARGP_HELP_FMT=rmargin=1000 $program $words[2] --help 2>/dev/null |
        sed -nE 's/^ {2,6}(-., )?(--[a-z-]+)[^ ]* */\2:/p')"})
    _describe option choices
else
    compset -P '--*='
    _files
fi
