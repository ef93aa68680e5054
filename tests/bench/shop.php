<?php
// A page built from steps of unlike kinds, which a slow machine does not slow alike.
// shop.php PAGES [STEP FACTOR] gives one step more work; shop.php PAGES time prints each step's ns.

class Product
{
    public function __construct(public int $id, public string $name, public float $price)
    {
    }

    public function gross(): float
    {
        return round($this->price * 1.2, 2);
    }
}

function escape(string $text): string
{
    return htmlspecialchars(trim($text));
}

function match_routes(int $count): void
{
    for ($i = 0; $i < $count * 8; $i++) {
        preg_match('~^/(\w+)/(\d+)(?:/(edit|show))?$~', "/orders/$i/show", $parts);
    }
}

function decode_settings(int $count): void
{
    for ($i = 0; $i < $count * 2; $i++) {
        json_decode('{"theme":"dark","sizes":[1,2,3,4],"shop":{"currency":"EUR","tax":20}}', true);
    }
}

function load_products(int $count): void
{
    $products = [];
    for ($i = 0; $i < $count * 10; $i++) {
        $products[$i % 500] = new Product($i, "product $i", $i / 7);
    }
}

function price_cart(int $count): void
{
    $product = new Product(1, 'tea', 3.5);
    for ($i = $sum = 0; $i < $count * 20; $i++) {
        $sum += $product->gross() * ($i % 3);
    }
}

function rank_offers(int $count): void
{
    for ($i = 0; $i < $count; $i++) {
        $offers = [5, $i % 11, 9, 2, $i % 7, 8, 1, $i % 5, 3, 6, 4, 7];
        usort($offers, fn($a, $b) => $a <=> $b);
    }
}

function score_stock(int $count): void
{
    for ($i = $score = 0; $i < $count * 150; $i++) {
        $score = ($score * 31 + $i) % 65521;
    }
}

function sign_links(int $count): void
{
    for ($i = 0; $i < $count; $i++) {
        hash_hmac('sha256', "/download/$i", 'key');
    }
}

function render_rows(int $count): void
{
    for ($i = 0; $i < $count * 6; $i++) {
        $row = sprintf('<tr><td>%d</td><td>%s</td></tr>', $i, escape(" Tom & Jerry's $i "));
    }
}

function render_menu(int $count): void
{
    for ($i = 0; $i < $count * 4; $i++) {
        $item = '<li>' . escape(ucwords("offers <new> $i")) . '</li>';
    }
}

function store_session(int $count): void
{
    for ($i = 0; $i < $count * 2; $i++) {
        unserialize(serialize(['user' => $i, 'cart' => [1, 2, 3], 'token' => 'abcdef']));
    }
}

$steps = ['match_routes', 'decode_settings', 'load_products', 'price_cart', 'rank_offers',
    'score_stock', 'sign_links', 'render_rows', 'render_menu', 'store_session'];
$times = [];
for ($page = 0; $page < $argv[1]; $page++) {
    // Pages of one length could fall in step with the timer.
    $size = 100 + $page * 37 % 101;
    foreach ($steps as $step) {
        $start = hrtime(true);
        $step($step === ($argv[2] ?? '') ? (int) round($size * $argv[3]) : $size);
        $times[$step][] = (hrtime(true) - $start) / $size;
    }
}
if (($argv[2] ?? '') === 'time') {
    echo json_encode($times);
}
