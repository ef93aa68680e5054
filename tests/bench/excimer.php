<?php
// Prepended to a script, this runs Excimer. Its CPU clock cannot tick faster than the kernel does,
// so it gets the wall clock, which is the same for a busy process.

$excimer = new ExcimerProfiler();
$excimer->setEventType(EXCIMER_REAL);
$excimer->setPeriod(1 / getenv('EXCIMER_HZ'));
$excimer->start();
register_shutdown_function(function () use ($excimer) {
    $excimer->stop();
    $log = fopen(getenv('EXCIMER_LOG'), 'w');
    foreach ($excimer->getLog() as $entry) {
        // An entry stands for all the periods that passed before PHP could take it.
        $line = json_encode(array_reverse($entry->getTrace())) . "\n";
        fwrite($log, str_repeat($line, $entry->getEventCount()));
    }
});
