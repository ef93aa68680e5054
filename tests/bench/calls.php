<?php
// For each number that it reads, makes so many calls, and prints the nanoseconds that they took.

$db = new SQLite3(':memory:');
$db->exec('CREATE TABLE notes (id INTEGER PRIMARY KEY, note TEXT); INSERT INTO notes VALUES (1, 2)');
while ($calls = (int) fgets(STDIN)) {
    $start = hrtime(true);
    for ($i = 0; $i < $calls; $i++) {
        $db->querySingle('SELECT note FROM notes WHERE id = 1');
    }
    echo hrtime(true) - $start, "\n";
}
