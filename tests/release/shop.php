<?php
// The front controller that the stored files are profiles of.
// POST /checkout blocks for good. Any other request works, and then waits for 20 ms.
namespace Shop;

class Cart
{
    public function lock($region) { sleep(100000); }

    public function total()
    {
        $prices = range(1, 20000);
        shuffle($prices);
        usort($prices, fn($a, $b) => $a <=> $b);
        usleep(20000);
    }
}

if ($_SERVER['REQUEST_METHOD'] === 'POST') {
    (new Cart())->lock('eu');
}
(new Cart())->total();
