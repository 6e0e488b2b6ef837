# Turns a program's --help, as base/flags.c prints it, into a man page.
# Variables: name ("ncs pub"), summary, version, date, and related (pages, between spaces).

function escape(text,    out, i, character) {
    for (i = 1; i <= length(text); i++) {
        character = substr(text, i, 1)
        out = out (character in glyphs ? glyphs[character] : character)
    }
    return (out ~ /^\./ ? "\\&" : "") out
}

function section(title) {
    if (current == "EXAMPLE") print ".EE"
    current = title
    print ".SH " title
    if (current == "EXAMPLE") print ".EX"
}

function entry(label, text) {
    print ".TP\n\\fB" escape(label) "\\fR\n" escape(text)
}

# A line of a list: a label, two or more spaces, and its text.
function list_line(line,    label) {
    sub(/^ +/, "", line)
    if (!match(line, /  +/)) return print_text(line)
    label = substr(line, 1, RSTART - 1)
    line = substr(line, RSTART + RLENGTH)
    if (current == "COMMANDS") {
        gsub(/ /, "-", label)
        print ".TP\n.BR " escape(page "-" label) " (1)\n" escape(line)
    } else {
        entry(label, line)
    }
}

function print_text(line) {
    print escape(line)
}

BEGIN {
    glyphs["\\"] = "\\e"
    glyphs["-"] = "\\-"
    glyphs["'"] = "\\(aq"
    glyphs["`"] = "\\(ga"
    glyphs["^"] = "\\(ha"
    glyphs["~"] = "\\(ti"
    page = name
    gsub(/ /, "-", page)
    printf ".TH %s 1 %s \"ncservice %s\" \"User Commands\"\n", escape(toupper(page)), date, version
    print ".nh\n.ad l"
    section("NAME")
    print escape(page " - " summary)
}

NR == 1 {
    section("SYNOPSIS")
    print ".B " escape(name) "\n" escape(substr($0, length("Usage: " name " ") + 1))
    section("DESCRIPTION")
    next
}

/^Flags:$/ { section("OPTIONS"); next }
/^Commands:$/ { section("COMMANDS"); next }
/^Example.*:$/ {
    if (!sub(/^Example, /, "")) { section("EXAMPLE"); next }
    print ".SH EXAMPLE\n" escape(toupper(substr($0, 1, 1)) substr($0, 2)) "\n.PP\n.EX"
    current = "EXAMPLE"
    next
}

/^$/ { gap = NR > 2; next }
current == "EXAMPLE" && /^  / { print_text(substr($0, 3)); next }
current == "EXAMPLE" { section("NOTES"); gap = 0 }
current == "OPTIONS" || current == "COMMANDS" { list_line($0); next }
{
    if (gap) print ".PP"
    gap = 0
    print_text($0)
}

END {
    section("EXIT STATUS")
    entry("0", "done")
    entry("1", "failed at run time")
    entry("2", "bad usage, configuration or input")
    section("SEE ALSO")
    count = split(related, pages, " ")
    for (i = 1; i <= count; i++) print ".BR " pages[i] " (1)" (i < count ? "," : "")
}
