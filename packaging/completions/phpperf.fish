# Commands and options come from --help at each use, so they are always those of the program.

function __phpperf_commands
    phpperf --help | string replace -rf '^  ([a-z-]+) +' '$1\t'
end

function __phpperf_options
    set -l words (commandline -opc)
    if string match -q -- '-*' (commandline -ct); and not contains -- -- $words
        env ARGP_HELP_FMT=rmargin=1000 phpperf $words[2] --help 2>/dev/null |
            string replace -rf -- '^ {2,6}(?:-., )?(--[a-z-]+)\S* *' '$1\t'
    end
end

complete -c phpperf -n __fish_use_subcommand -f -a '(__phpperf_commands)'
complete -c phpperf -n 'not __fish_use_subcommand' -a '(__phpperf_options)'
complete -c phpperf -n 'not __fish_use_subcommand' -s p -x -a '(__fish_complete_pids)'
