"""Users' text in LaTeX that pdflatex compiles with no further package, and how wide it will be."""

import re
import unicodedata

PAGE_WIDTH = 34.5  # of the text in the article class, in ems

_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the \\ that ends a row, these would be read as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "\n": " ",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "·": r"$\cdot$",
    "°": r"$^\circ$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "∆": r"$\Delta$",
    "ς": r"$\varsigma$",
    "⁄": "/",
}
# Each Greek letter, and the Latin letter that its capital looks like, if any.
for _letter, _capital in zip("αβγδεζηθικλμνξοπρστυφχψω", "AB..EZH.IK.MN.O.P.T..X..", strict=True):
    _name = unicodedata.name(_letter).split()[-1].lower().replace("lamda", "lambda")
    _LATEX[_letter] = "$o$" if _name == "omicron" else f"$\\{_name}$"
    _LATEX[_letter.upper()] = f"$\\{_name.title()}$" if _capital == "." else _capital
_IN_EVERY_FONT = "ßæÆøØœŒłŁı¡¿–—‘’“”…"
# The combining accents that LaTeX's default font has.
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_COMMANDS = dict(zip(_ACCENTS, "`'^~=u.\"rHvc", strict=True))


def for_latex(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


def _character(char: str) -> str:
    if char in _LATEX or " " <= char <= "~" or char in _IN_EVERY_FONT:
        return _LATEX.get(char, char)
    if char.isspace() or unicodedata.category(char) in ("Cc", "Cf"):
        return " " * char.isspace()
    plain = unicodedata.normalize("NFKD", char)
    if len(plain) == 2 and plain[1] in _COMMANDS:
        return f"\\{_COMMANDS[plain[1]]}{{{_character(plain[0])}}}"
    if plain != char and not any(map(unicodedata.combining, plain)):
        script = re.match("<(super|sub)>", unicodedata.decomposition(char))
        return rf"\text{script[1]}script{{{for_latex(plain)}}}" if script else for_latex(plain)
    # XeLaTeX and LuaLaTeX can set any character. pdflatex shows its number.
    return rf"\ifdefined\Umathcode{{{char}}}\else{{[U+{ord(char):04X}]}}\fi{{}}"


def width(latex: str, math: bool = False) -> float:
    """A slightly generous estimate, in ems."""
    commands = r"\\(text(bf|superscript|subscript)?|ifdefined|Umathcode|else|fi|allowbreak)\b"
    shown = re.sub(r"(?<!\\)[{}$^_]", "", re.sub(commands, "", latex.replace(r"\pm", "Mk").replace("$-$", "M")))
    shown = re.sub(r"\\[A-Za-z]+", "M", shown.replace(r"\,", ".")).replace("\\", "")
    if math:
        shown = re.sub(r" ?[-+=] ?", "Mk", shown)
    return sum(0.82 if c.isupper() or c in "mw%&#@+=" else 0.36 if c in " .,:;'[]()fijlrt" else 0.53 for c in shown)


def wrap_math(parts: list[str], room: float) -> list[str]:
    """Fills lines with the parts. One that is longer than a line is cut between its factors or after a comma."""
    lines = [""]
    for part in parts:
        pieces = _pieces(part) if width(part, math=True) > room else [part]
        if lines[-1] and len(pieces) > 1:
            lines.append("")
        for index, piece in enumerate(pieces):
            joined = lines[-1] + " " * (index == 0) + piece
            if lines[-1] and width(joined, math=True) > room:
                lines.append(re.sub(r"^\\,", r"\\cdot ", piece))
            else:
                lines[-1] = joined
    return [line.strip() for line in lines]


def _pieces(latex: str) -> list[str]:
    pieces, depth = [""], 0
    for token in re.findall(r"\\.|.", latex):
        if depth == 0 and (token == r"\," or pieces[-1].endswith(", ")):
            pieces.append("")
        depth += (token == "{") - (token == "}")
        pieces[-1] += token
    return pieces
