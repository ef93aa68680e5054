# Part of "capture": turns bpftool's dumps of the maps into folded stacks, named as `phpperf record`
# names them. It reads a line "map NAME" and then that map's dump, and must run with LC_ALL=C.
# Ids and keys stay strings, as awk's numbers cannot hold 64 bits.

BEGIN {
    MAX_DEPTH = 1024
    for (i = 1; i < 256; i++) {
        CHARACTER[i] = sprintf("%c", i)
        CODE[CHARACTER[i]] = i
    }
    ROOT["ROOT_TOO_DEEP"] = "[root not reached]"
    ROOT["ROOT_UNREADABLE"] = "[unreadable callers]"
    ROOT["ROOT_INVALID"] = "[invalid callers]"
    ROOT["ROOT_SWITCHING"] = "[switching]"
}

$1 == "map" { map = $2; next }

# bpftool prints a field a line. An entry is whole at its map's last field.
$1 ~ /^"[a-z_]+":$/ {
    label = substr($1, 2, length($1) - 3)
    value = substr($0, index($0, ":") + 2)
    sub(/,$/, "", value)
    field[label] = value
    key = field["key"]
    if (label == "text") {
        text[key] = clean(value, field["size"] + 0)
    } else if (label == "class_line") {
        function_name[key] = escape(name_function())
        is_destructor[key] = tolower(text[field["name"]]) == "__destruct"
    } else if (map == "calls" && label == "function") {
        caller[key] = field["caller"]
        callee[key] = value
    } else if (map == "stacks" && label == "value" && value + 0 > 0) {
        counts[fold_stack()] += value
        samples += value
    }
}

# Fills byte[] from a char array, which bpftool prints as a string if it is plain ASCII.
function decode(dumped, size,    count, i, character, escaped) {
    if (dumped ~ /^\[/) {
        split(substr(dumped, 2), byte, ",")
        for (i = 1; i <= size; i++)
            byte[i] = (byte[i] + 256) % 256
        return size
    }
    for (i = 2; i < length(dumped); i++) {
        character = substr(dumped, i, 1)
        # Such a string has no newline: "\n" is how bpftool 7.1 escapes a backslash.
        if (character == "\\" && (escaped = substr(dumped, ++i, 1)) != "n")
            character = escaped
        byte[++count] = CODE[character]
    }
    return count < size ? count : size
}

# The size of the printable UTF-8 character at byte[at], or 0.
function printable_size(at, count,    code, size, i) {
    code = byte[at]
    if (code < 128)
        return code >= 32 && code != 127
    size = code >= 240 ? 4 : code >= 224 ? 3 : 2
    if (code < 192 || code > 244 || at + size - 1 > count)
        return 0
    code %= size == 2 ? 32 : size == 3 ? 16 : 8
    for (i = 1; i < size; i++) {
        if (byte[at + i] < 128 || byte[at + i] >= 192)
            return 0
        code = code * 64 + byte[at + i] % 64
    }
    if (code < (size == 2 ? 160 : size == 3 ? 2048 : 65536) || code > 1114111)
        return 0
    # Line breaks and changes of direction, then what is not a character.
    if ((code >= 8232 && code <= 8238) || (code >= 8294 && code <= 8297))
        return 0
    return (code >= 55296 && code <= 57343) || code == 65534 || code == 65535 ? 0 : size
}

# A string up to its first NUL, after which an anonymous class's name differs from run to run.
# Any byte that is not printable becomes \xNN.
function clean(dumped, size,    count, at, left, result) {
    count = decode(dumped, size)
    for (at = 1; at <= count && byte[at]; at++) {
        if (left <= 0)
            left = printable_size(at, count)
        result = result (left-- > 0 ? CHARACTER[byte[at]] : sprintf("\\x%02x", byte[at]))
    }
    return result (size == max_string ? "..." : "")
}

function name_function(    name, class) {
    name = text[field["name"]]
    if (field["name"] == "0")
        return text[field["file"]]
    if (field["file"] != "0" && name ~ /^[{]closure|\\[{]closure[}]$/)
        return "{closure:" text[field["file"]] ":" field["line"] "}"
    if (field["class_name"] == "0")
        return name
    class = text[field["class_name"]]
    if (field["class_file"] != "0")
        class = class ":" text[field["class_file"]] ":" field["class_line"]
    return class "::" name
}

# Readers of folded stacks split at ";", trim lines, and take a last number for a count.
function escape(name,    result, i, rest) {
    if (name !~ /[; ]|\\x/)
        return name
    for (i = 1; i <= length(name); i++) {
        rest = substr(name, i)
        if (rest ~ /^(;|\\x(3b|20|5c)| [0-9.]*$)/ || (i == 1 && rest ~ /^ /))
            result = result sprintf("\\x%02x", CODE[substr(rest, 1, 1)])
        else
            result = result substr(rest, 1, 1)
    }
    return result
}

function name_frame(id) {
    if (id in function_name)
        return function_name[id]
    return id == id_unreadable ? "[unreadable frame]" : "[invalid frame]"
}

function fold_stack(    call, depth, frame, in_destructor, root, line, i) {
    for (call = field["leaf"]; call in caller; call = caller[call]) {
        frame[++depth] = callee[call]
        in_destructor += is_destructor[callee[call]]
    }
    root = field["root"]
    gsub(/"/, "", root)
    line = root in ROOT ? ";" ROOT[root] : depth ? "" : ";[outside php code]"
    for (i = depth; i > 0; i--) {
        if (depth > MAX_DEPTH && i == depth - MAX_DEPTH / 2) {
            line = line ";[" (depth - MAX_DEPTH) " frames omitted]"
            i = MAX_DEPTH / 2
        }
        line = line ";" name_frame(frame[i])
    }
    if (field["compiling"] != "0")
        line = line ";[compile]"
    if (field["collecting"] != "0" && !in_destructor)
        line = line ";[gc]"
    if (field["waiting"] != "0")
        line = line ";[waiting]"
    return substr(line, 2)
}

function say(message) {
    print "capture: " message | "cat >&2"
}

function report_loss(total, why) {
    if (field[total] + 0 > 0)
        say("dropped " field[total] " " why)
    return field[total] + 0
}

END {
    if (!("no_room" in field)) {
        say("cannot read the maps: this bpftool must show their BTF")
        exit 1
    }
    for (line in counts)
        printf "%s %.0f\n", line, counts[line] | "sort"
    close("sort")

    if (!once && field["rounds"] + 0 > 0 && hundredths > 0)
        say(sprintf("%.0f samples, %.0f a second of each thread", samples,
                    field["rounds"] * 100 / hundredths))
    else if (!once && field["ticks"] + 0 > 0)
        say(sprintf("%.0f samples, %.0f a second of CPU time", samples,
                    field["ticks"] * 1e9 / field["ticks_ns"]))
    if (!once || !samples) {
        lost = report_loss("changed", "stacks that changed while they were read" \
            (has_visitors ? "" : "; quick calls are undercounted unless taskset is on the PATH"))
        lost += report_loss("unvisited", "samples of running threads that no visitor could take")
    }
    lost += report_loss("too_slow", "ticks after slow walks, to spare the host")
    lost += report_loss("unreadable", "samples whose memory could not be read")
    lost += report_loss("no_room", "samples for lack of room in the maps; capture for less time")
    lost += report_loss("wrong_layout", "samples that did not fit the layout; make the kit again" \
        " with --debuginfo or --offsets")
    if (!samples && !lost)
        say(once || field["rounds"] + 0 > 0 ? "no thread was in PHP code" : \
            "PHP used no CPU time; --wall shows where it waits")
    exit !samples && (once || lost)
}
