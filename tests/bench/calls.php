<?php
// For each number that it reads, makes so many calls, and prints the nanoseconds that they took.

$db = new SQLite3(':memory:');
while ($calls = (int) fgets(STDIN)) {
    $start = hrtime(true);
    for ($i = 0; $i < $calls; $i++) {
        $db->querySingle('SELECT 1, 2, 3');
    }
    echo hrtime(true) - $start, "\n";
}
