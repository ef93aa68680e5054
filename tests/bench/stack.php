<?php
// Keeps a stack of constant depth busy. Arguments: the file that defines level1(), and the depth.
// On SIGUSR1 it prints how many laps it has run, and the nanoseconds of those that nothing
// interrupted: the rest of its CPU time went to interrupts, and to a profiler inside the process.

const INTERRUPTED_NS = 2000;

function leaf()
{
    global $laps, $undisturbed;
    for ($last = hrtime(true), $end = $last + 5000000; $last < $end; $last = $now) {
        for ($i = 0, $x = 1; $i < 50; $i++) {
            $x = ($x * 3 + $i) & 1023;
        }
        $now = hrtime(true);
        $undisturbed += $now - $last < INTERRUPTED_NS ? $now - $last : 0;
        $laps++;
    }
    return $x;
}

$laps = $undisturbed = 0;
pcntl_async_signals(true);
pcntl_signal(SIGUSR1, function () {
    global $laps, $undisturbed, $excimer;
    echo $laps, ' ', $undisturbed, ' ', $excimer ? count($excimer->getLog()) : 0, "\n";
});
require $argv[1];
while (true) {
    level1($argv[2] - 2);
}
