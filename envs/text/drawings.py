"""From a drawing to its rows of marks, and from those to a new board or to the pieces on a known one."""

import itertools
import math
import re
import statistics
import string
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from marblegym.envs.core.boards import BOARDS, DIRECTIONS, MAX_SIDE, Board, Cell, board_of
from marblegym.envs.support.errors import UsageError, WrongBoardError
from marblegym.envs.support.terminal import notices_if_read, notify, printable
from marblegym.envs.support.text import QUOTES, one_of, tidy, unknown
from marblegym.envs.text.leftovers import account_for
from marblegym.envs.text.lines import (
    FRAME,
    Line,
    holds_rows,
    is_row,
    is_ruler,
    json_in,
    lines_of,
    without_comment,
)
from marblegym.envs.text.symbols import EMPTY, LOOKS, MARBLE, NO_HOLE, Alphabet, Roles, UnsettledError

Marks = list[tuple[int, str]]  # one row: where each symbol stands
Grid = dict[Cell, str]
_OTHERWISE = "for another board, fill out the rows with #"
_LABEL = re.compile(r"\s*(?:from\s|[^\W\d_][\w ]*[:=])\s*", re.IGNORECASE)
_QUOTED = re.compile(rf"[\s\[(]*[{QUOTES}](.*)[{QUOTES}][\s\]),;]*")
_WIRES = re.compile(r"[\s|\\/]+")  # between the rows of a drawing that joins its holes
_BLANK_CELL = re.compile(r"(?<=\|)( *) (\1 ?)(?=\|)")


class Drawing(NamedTuple):
    what: str  # "the board" or "the position"
    rows: list[Marks]
    lines: list[int]  # on which each row stands
    legend: dict[str, str]  # from a drawn symbol to ours
    lattice: str | None  # where coordinates show it; each mark's place is then its column
    text: list[Line]  # all of it but the legend and comments
    taken: dict[Line, str]  # the marks and coordinates that were read on each line
    alphabet: Alphabet

    def account(self, holes: Collection[str] = (), pad: str = "") -> None:
        """A title may name none of `holes`. A `pad` that was guessed counts only if it fills out the rows."""
        rows = [row for row in self.rows if row]
        is_flush = len({row[0][0] for row in rows}) == 1
        is_even = len({row[-1][0] for row in rows}) == 1 or all(row[-1][1] != pad for row in rows)
        stray = "" if pad in (NO_HOLE, *self.legend) or (is_flush and is_even) else pad
        taken = {line: read.replace(stray, "") for line, read in self.taken.items()}
        account_for(self.what, self.text, taken, holes, {mark for row in rows for _, mark in row})

    def unsettled(self, counts: Counter[str], roles: Roles, own: str) -> UnsettledError:
        unread = [mark for mark, _ in counts.most_common() if mark not in roles]
        if len(counts) > len(own) and len(strays := [m for m in unread if m not in own.lower()]) == 1:
            row = next(n for n, marks in enumerate(self.rows) if strays[0] in dict(marks).values())
            return UnsettledError(f"{self.row_name(row)} holds {strays[0]!r}, one symbol too many", counts)
        return UnsettledError(f"{self.what} does not settle the meaning of {' and '.join(unread)}", counts)

    def row_name(self, row: int) -> str:
        line = self.lines[row]
        aside = f" (line {line})" if line != row + 1 and len(set(self.lines)) > 1 else ""
        return f"row {row + 1} of {self.what}{aside}"


def read_drawing(text: str, what: str, alphabet: Alphabet) -> Drawing:
    legend, lines, labels, matrix = Roles(), [], [], json_in(text)
    if isinstance(matrix, list) and matrix and all(isinstance(row, str | list) for row in matrix):
        text = "\n".join(row if isinstance(row, str) else " ".join(map(_json_mark, row)) for row in matrix)
    for line in lines_of(tidy(text, what), what):
        plain = without_comment(alphabet.take_legend(line.text, legend))
        if (label := _LABEL.match(plain)) and holds_rows(plain[label.end() :]):
            labels.append(line.saying(label[0]))
            plain = plain[label.end() :]
        if (plain := _unwrapped(plain)).strip():
            lines.append(line.saying(plain))
    drawn = _without_frame(_without_words(lines, alphabet.symbols + "".join(legend)))
    rows = _without_separators([row for line in drawn for row in _split_rows(line)])
    rows, header, read = _without_coordinates(rows, what)
    if not any(row.text.strip() for row in rows):
        raise UsageError(f"{what} has no row of holes")
    marks, lattice = _placed(header, [row.text for row in rows])
    if max(len(marks), *map(len, marks)) > MAX_SIDE + 2:  # with a border of padding
        raise UsageError(f"{what} is larger than a board, which has at most {MAX_SIDE} rows and columns")
    used = {mark for row in marks for _, mark in row}
    if hidden := [mark for mark in sorted(used) if printable(mark) != mark]:
        raise UsageError(f"{what} holds {hidden[0]!r}, which is no visible symbol")
    has_one_letter = len({mark.lower() for mark in used} - set("#-")) == 1  # as in OOoOO, where case counts
    cased = legend or (used if has_one_letter else ())
    fold = {mark.swapcase(): mark for mark in cased} | {mark: mark for mark in cased}
    marks = [[(x, fold.get(mark, mark.lower())) for x, mark in row] for row in marks]
    legend = {mark: own for mark, own in legend.items() if mark in {fold.get(drawn) for drawn in used}}
    letters = string.ascii_lowercase if lattice == "hex" else ""  # a column's letter is above its first hole
    for row, own in zip(rows, marks, strict=True):
        read[row.number] += "".join(mark for _, mark in own) + letters
    taken = {line: read[line.number] for line in lines}
    numbers = [row.number for row in rows]
    drawing = Drawing(what, marks, numbers, legend, lattice, [*labels, *lines], taken, alphabet)
    drawing.account()  # now, or a row that was taken for words would be blamed on the shape
    return drawing


def _json_mark(cell: object) -> str:
    return " " if cell in (None, "") else "-" if cell == -1 else str(int(cell) if cell in (0, 1) else cell)


def _unwrapped(line: str) -> str:
    """A row without the quotes or the brackets that a program printed around it."""
    if quoted := _QUOTED.fullmatch(line):
        return line if re.search(f"[{QUOTES}]", quoted[1]) else quoted[1]
    if bracketed := re.fullmatch(r"\s*\[[\s\[]*+([^\[\]]*)\][\s\],]*", line):
        return " ".join(re.split(r"[\s,]+", bracketed[1].replace("-1", "-").strip()))
    return line


def _without_words(lines: list[Line], own: str) -> list[Line]:
    """The rows, less the words above and below them, and less a rule in a character that no row uses."""
    marks = "".join(line.text for line in lines if is_row(line.text, own) and not is_ruler(line.text))
    rows = [line for line in lines if is_row(line.text, own + marks)]
    rules = [line for line in rows[:1] + rows[-1:] if re.fullmatch(r"\s*([=_*~#-])\1\1+\s*", line.text)]
    others = {mark for line in rows if line not in rules for mark in line.text} - set(" \t/")
    return [line for line in rows if line not in rules or line.text.strip()[0] in others or len(others) < 2]


def _without_frame(lines: list[Line]) -> list[Line]:
    """Drop the lines of a box or a table around the holes, and the wires between rows."""
    lines = [line.saying(re.sub(r"[\u2502\u2551]", "|", line.text)) for line in lines]
    inner = [line.text for line in lines if not FRAME.fullmatch(line.text) and not is_ruler(line.text)]
    if not inner or any(text.count("|") < 2 for text in inner):
        return [line for line in lines if not _WIRES.fullmatch(line.text)]
    rows = [line for line in lines if not FRAME.fullmatch(line.text)]
    if len({mark for text in inner for mark in text[text.index("|") : text.rindex("|")]} - set(" |")) == 1:
        return [row.saying(_BLANK_CELL.sub(r"\1.\2", row.text)) for row in rows]  # only the pieces are drawn
    return rows


def _split_rows(line: Line) -> Iterator[Line]:
    padded = all(re.fullmatch(r"[^\s/]([^/]*[^\s/])?", row) for row in line.text.rstrip().split(" / "))
    return (line.saying(row) for row in line.text.split(" / " if padded else "/") if row.strip())


def _without_separators(rows: list[Line]) -> list[Line]:
    """Turn the commas or bars between cells, and the dashes that join holes, into spaces."""
    body = [row.text for row in rows if not is_ruler(row.text)]
    for mark in ",;|":
        cells = [[cell.strip(f" {QUOTES}") for cell in row.text.split(mark)] for row in rows]
        if all(mark in text for text in body):
            aligned = any(text[0].isspace() for text in body) or any(len(c) > 1 for r in cells for c in r)
            if aligned:
                return [row.saying(row.text.replace(mark, " ")) for row in rows]
            spaced = (" ".join(cell or " " for cell in row) for row in cells)
            return [row.saying(text) for row, text in zip(rows, spaced, strict=True) if text.strip()]
    if all(re.fullmatch(r"\s*(\d\d?\s+)?[^\s-](\s*-+\s*[^\s-])+\s*", text) for text in body):
        return [row.saying(row.text.replace("-", " ")) for row in rows]
    return rows


def _without_coordinates(rows: list[Line], what: str) -> tuple[list[Line], str | None, dict[int, str]]:
    """The rows with spaces for their numbers, the line that names the columns, and what each line gave."""
    header, taken = None, defaultdict[int, str](str)
    if rows[1:] and is_ruler(rows[-1].text):
        *rows, footer = rows
        taken[footer.number] = footer.text
    # Above numbered rows, any letters will do: a hex board's first row may begin at any column.
    lettered = len(rows) > 1 and re.fullmatch(r"\s*([a-z]\s+)*[a-z]\s*", rows[0].text)
    if len(rows) > 1 and (is_ruler(rows[0].text) or (lettered and _numbered(rows[1:], True))):
        header = taken[rows[0].number] = rows[0].text
        rows = rows[1:]
    if numbered := _numbered(rows, header is not None):
        rows, numbers = numbered
        for row, number in zip(rows, numbers, strict=True):
            taken[row.number] += f"{number}.:){number}"
        if numbers[0] > numbers[-1]:
            notify(f"{what} numbers its rows from the bottom; here its top row is row 1")
    return rows, header, taken


def _numbered(rows: list[Line], sure: bool) -> tuple[list[Line], list[int]] | None:
    """The rows less their numbers, if each has the next one, and those numbers."""
    for pattern in (r"\s*(\d\d?)[.:)](?=\s)", r"\s*(\d\d?)(?=\s|$)"):
        found = [match for row in rows if (match := re.match(pattern, row.text))]
        numbers = [int(match[1]) for match in found]
        count, first = len(rows), min(numbers, default=2)
        rising = list(range(first, first + count))
        if first > 1 or numbers not in (rising, rising[::-1]):
            continue
        rests = [" " * match.end() + match.string[match.end() :] for match in found]
        if count > 3 and all(rest.split()[-1:] == [str(n)] for rest, n in zip(rests, numbers, strict=True)):
            rests = [rest.rstrip().rstrip(string.digits) for rest in rests]  # they stand on the right too
        if sure or count > 3 or not re.search(r"\d", "".join(rests)):
            return [row.saying(rest) for row, rest in zip(rows, rests, strict=True)], numbers
    return None


def _marks(text: str) -> Marks:
    marks, x = [], 0
    for mark in text:
        if not mark.isspace():
            marks.append((x, mark))
        x += 2 if unicodedata.east_asian_width(mark) == "W" else 1
    return marks


def _tab_width(texts: list[str]) -> int:
    """A tab between cells is one column. One that only indents is as wide as makes the rows symmetric."""
    for width in () if any("\t" in text.strip() for text in texts) else (2, 4, 8):
        rows = [marks for text in texts if (marks := _marks(text.expandtabs(width)))]
        if len({row[0][0] + row[-1][0] for row in rows}) == 1:
            return width
    return 2


def _placed(header: str | None, texts: list[str]) -> tuple[list[Marks], str | None]:
    """The marks of each row. Where letters name the columns, they fix each mark's column and the lattice."""
    width = _tab_width(texts)
    rows = [_marks(text.expandtabs(width)) for text in texts]
    if header is None:
        return rows, None
    names = _marks(header.expandtabs(width).lower())
    half_column = math.gcd(*(x - names[0][0] for row in (names, *rows) for x, _ in row))
    if slanted := _slanted_columns([names, *rows], 2 * half_column):
        tops = {x: (row, mark) for row, marks in reversed(list(enumerate(slanted))) for x, mark in marks}
        if all(ord(mark) - ord("a") == column for column, (_, mark) in tops.items()):
            holes = [[m for m in marks if tops[m[0]][0] != row] for row, marks in enumerate(slanted)]
            return holes[1:], "hex"
    columns = {x: ord(name) for x, name in names}
    if all(x in columns for row in rows for x, _ in row):
        return [[(columns[x], mark) for x, mark in row] for row in rows], "square"
    return rows, None


def _gaps(rows: list[Marks]) -> list[int]:
    """The distances between neighbours in a row."""
    return [after - before for row in rows for (before, _), (after, _) in itertools.pairwise(row)]


def _slanted_columns(rows: list[Marks], pitch: int = 0) -> list[Marks] | None:
    """The columns, from 0, of rows that are each shifted by half a column; None if they are not."""
    pitch = pitch or math.gcd(*_gaps(rows))
    filled = [(number, row[0][0]) for number, row in enumerate(rows) if row]
    if pitch < 2 or len(filled) < 2:
        return None
    first, origin = filled[0]
    shifts = [{(x - origin) % pitch for number, x in filled if (number - first) % 2 == odd} for odd in (0, 1)]
    # An odd pitch has no exact half, and either neighbour of it will do.
    if shifts[0] != {0} or shifts[1] not in ({pitch // 2}, {pitch - pitch // 2}):
        return None
    columns = [
        [((x - origin) // pitch + (number - first + 1) // 2, mark) for x, mark in row]
        for number, row in enumerate(rows)
    ]
    left = min(row[0][0] for row in columns if row)
    return [[(column - left, mark) for column, mark in row] for row in columns]


@notices_if_read()
def read_board(text: str, alphabet: Alphabet, lattice: object, harmless: Collection[object] = ()) -> Board:
    """The board that a text draws. Its title may name the `harmless` holes, or else its goal."""
    shown = None if lattice is None else one_of("lattice", str(lattice).lower(), DIRECTIONS)
    if not text.strip() or not (is_row(text) or re.search(r"[\n/=.]", text.strip())):
        raise UsageError(unknown("board", text, BOARDS))
    drawing = read_drawing(text, "the board", alphabet)
    rows, shown = _columns(drawing, shown)
    marks = _cells(rows)
    grid, shown, pad = _built_in(drawing, marks, shown) or (_holes(drawing, marks), shown, "")
    if not shown and rows[3:] and list(grid) == [(y, x) for y in range(len(rows)) for x in range(y + 1)]:
        raise UsageError("this triangle may have six directions or four; stagger its rows, or give a lattice")
    board = board_of(grid, shown or "square")
    goal = [board.names[hole] for hole in board.empty if hole == board.goal]
    drawing.account(set(board.names).difference(harmless or goal), pad)
    return board


def _columns(drawing: Drawing, lattice: str | None) -> tuple[list[Marks], str | None]:
    """Each mark's column, and the lattice if anything says it."""
    widest_strip = max(_gaps([sorted(itertools.chain(*drawing.rows))]), default=0)  # blank in all rows
    if not drawing.lattice and widest_strip > statistics.mode(_gaps(drawing.rows) or [widest_strip]):
        raise UsageError("two drawings stand side by side; give only the start, or fill the gap with #")
    slanted = None if drawing.lattice else _slanted_columns(drawing.rows)
    if slanted or drawing.lattice == "hex":
        if lattice == "square":
            raise UsageError("the board's rows are staggered, which needs the lattice 'hex'")
        if lattice is None and slanted:
            notify("the board's rows are staggered, so its lattice is taken to be hex")
        return slanted or drawing.rows, "hex"
    if drawing.lattice:
        return drawing.rows, lattice or drawing.lattice
    rows = _straight_columns(drawing)
    is_padded = _padding(drawing) or {NO_HOLE, MARBLE} <= set(_cells(rows).values())
    return (rows, lattice) if is_padded or not all(rows) else _unpadded(drawing, rows, lattice)


def _straight_columns(drawing: Drawing) -> list[Marks]:
    """The columns of rows whose marks stand above one another."""
    places = [x for row in drawing.rows for x, _ in row]
    pitch = statistics.mode(_gaps(drawing.rows) or [math.gcd(*(x - min(places) for x in places)) or 1])
    usual = statistics.mode(x % pitch for x in places)
    for number, row in enumerate(drawing.rows):
        if any(x % pitch != usual for x, _ in row):
            raise UsageError(f"{drawing.row_name(number)} is not spaced like the others; {_OTHERWISE}")
    return [[(x // pitch, mark) for x, mark in row] for row in drawing.rows]


def _cells(rows: list[Marks]) -> Grid:
    return {(number, column): mark for number, row in enumerate(rows) for column, mark in row}


def _unpadded(drawing: Drawing, rows: list[Marks], lattice: str | None) -> tuple[list[Marks], str | None]:
    """Rows at the margin do not say where they begin, and one that spoils a built-in board is a slip."""
    lengths = list(map(len, rows))
    flush_left = all(row[0][0] == rows[0][0][0] == row[-1][0] + 1 - len(row) for row in rows)
    for board in [own for own in BOARDS.values() if lattice in (None, own.lattice)]:
        own = [[board.cells[hole][1] for hole in holes] for holes in board.rows]
        if lengths == list(map(len, own)):
            pairs = [list(zip(*pair, strict=True)) for pair in zip(own, rows, strict=True)]
            if flush_left:
                return [[(column, mark) for column, (_, mark) in row] for row in pairs], board.lattice
            shifts = [{x - column for column, (x, _) in row} for row in pairs]
            for row in (n for n, shift in enumerate(shifts) if shifts.count(shift) == 1):
                raise UsageError(f"{drawing.row_name(row)} is not spaced as on {board.name}; {_OTHERWISE}")
        wrong = [n for n, (row, holes) in enumerate(zip(rows, own, strict=False)) if len(row) != len(holes)]
        if flush_left and len(wrong) == 1 and len(own) == len(rows) and any(row[0] for row in own):
            sizes = f"{lengths[wrong[0]]} holes, but on {board.name} it has {len(own[wrong[0]])}"
            raise UsageError(f"{drawing.row_name(wrong[0])} has {sizes}; {_OTHERWISE}")
    centred = (lattice == "hex" and lengths == lengths[::-1]) or len({length % 2 for length in lengths}) == 1
    if flush_left and centred and lengths[0] < max(lengths):
        raise UsageError("the board's short rows may begin on the left or be centred; fill them out with #")
    return rows, lattice


def _extent(marks: Grid) -> list[range]:
    return [range(min(places), max(places) + 1) for places in zip(*marks or [(0, 0)], strict=True)]


def _overlays(board: Board, marks: Grid) -> Iterator[tuple[Grid, str]]:
    """The marks on the board's holes, and the one symbol around them, wherever the board can be laid."""
    ys, xs = _extent(marks)
    for top, left in itertools.product(ys[:3], xs[:3]):
        inside = {(y, x): marks.get((top + y, left + x), "") for y, x in board.cells}
        pad = "".join(Counter(marks.values()) - Counter(inside.values()))
        # The symbol of the empty hole may fill out a rectangle too.
        may_pad = pad not in inside.values() or len(marks) == len(ys) * len(xs)
        if all(inside.values()) and len(pad) < 2 and may_pad:
            yield inside, pad


def _built_in(drawing: Drawing, marks: Grid, lattice: str | None) -> tuple[Grid, str, str] | None:
    """A built-in board that is full but for one hole at most shows plainly, whatever the symbols."""
    for board in [own for own in BOARDS.values() if lattice in (None, own.lattice)]:
        for inside, pad in _overlays(board, marks):
            (marble, most), *empty = Counter(inside.values()).most_common()
            roles = {marble: MARBLE} | {mark: EMPTY for mark, _ in empty}
            is_ours = (marble, empty) in ((MARBLE, [(NO_HOLE, 1)]), (EMPTY, []))  # a hole less, or no marbles
            has_two_roles = pad in roles and pad in (marble, *drawing.legend)
            as_stated = drawing.legend.items() <= ({pad: NO_HOLE} | roles).items()
            if most >= len(board) - 1 and as_stated and not is_ours and not has_two_roles:
                drawing.alphabet.report(drawing.what, roles, drawing.legend)
                is_shown = board.lattice == "square" or drawing.lattice or _slanted_columns(drawing.rows)
                if pad in roles or not is_shown:
                    notify(f"the board has the rows of {board.name}, so it is read as that")
                return {cell: roles[mark] for cell, mark in inside.items()}, board.lattice, pad
    return None


def _holes(drawing: Drawing, marks: Grid) -> Grid:
    spans = [below - above for above, below in itertools.pairwise(drawing.lines)]
    if not drawing.lattice and len(set(spans)) > 1:
        raise UsageError(f"{drawing.row_name(spans.index(max(spans)) + 1)} begins a second drawing")
    counts, (ys, xs), stated = Counter(marks.values()), _extent(marks), drawing.legend
    roles = {mark: mark for mark in counts}
    if stated or counts.keys() - {MARBLE, EMPTY, NO_HOLE}:
        known = {_padding(drawing): NO_HOLE} | stated
        roles = drawing.alphabet.roles(counts, known, starting=True)
    if counts.keys() - roles.keys():
        raise drawing.unsettled(counts, roles, MARBLE + EMPTY + NO_HOLE * (NO_HOLE in counts))
    grid = {cell: roles[mark] for cell, mark in marks.items() if roles[mark] != NO_HOLE}
    empty = {cell for cell, own in grid.items() if own == EMPTY and marks[cell] not in stated}
    if len(marks) == len(ys) * len(xs) and ys[2:] and xs[2:]:
        corners = list(itertools.product((ys[:2], ys[:-3:-1]), (xs[:2], xs[:-3:-1])))
        one_filled = any({(y[0], x[0]), (y[1], x[0]), (y[0], x[1])} <= empty for y, x in corners)
        if all((y[0], x[0]) in empty for y, x in corners) or (one_filled and len(grid) == len(marks)):
            raise UnsettledError("the symbol in the board's corners may be an empty hole or no hole", counts)
    drawing.alphabet.report(drawing.what, {mark: roles[mark] for mark in counts}, stated)
    return grid


def _padding(drawing: Drawing) -> str:
    """The symbol for no hole, if any: as stated, or `#`, or one too many that only fills out the rows."""
    stated, rows = drawing.legend, ["".join(mark for _, mark in row) for row in drawing.rows if row]
    counts = Counter("".join(rows))
    inner = [row for n, row in enumerate(rows) if len(set(row)) > 1 or 0 < n < len(rows) - 1]  # less a border
    unknown = counts.keys() - stated.keys()
    needed = len(unknown) > len({MARBLE, EMPTY} - set(stated.values()))
    at_ends = [mark for mark in unknown if all(mark not in (row.strip(mark) or mark) for row in inner)]
    at_ends = [mark for mark in at_ends if 1 < counts[mark] < counts.total() - 2]
    fitting = [mark for mark in stated if stated[mark] == NO_HOLE]
    fitting = fitting or [mark for mark in (unknown if needed else at_ends) if mark == NO_HOLE]
    if not fitting and needed and len({row[0][0] for row in drawing.rows if row}) == 1:
        fitting = [mark for mark in at_ends if mark not in LOOKS[MARBLE]]
    return fitting[0] if len(fitting) == 1 else ""


def read_pieces(board: Board, drawing: Drawing, is_start: bool, goals: Collection[object]) -> str:
    """One of the alphabet's symbols for each hole of a known board. A title may name the `goals`."""
    marks, pad = _on_holes(board, drawing)
    drawing.account(set(board.names).difference(goals), pad)
    alphabet, counts = drawing.alphabet, Counter(marks)
    stated = {mark: own for mark, own in drawing.legend.items() if own != NO_HOLE}
    roles = alphabet.roles(counts, stated)
    if counts.keys() - roles.keys() or counts.keys() & (drawing.legend.keys() - stated.keys()):
        raise drawing.unsettled(counts, roles, alphabet.symbols)
    if is_start and not stated and [counts[mark] for mark in counts if roles[mark] == MARBLE] == [1]:
        raise UnsettledError("the position may have one marble left, or one empty hole", counts)
    alphabet.report(drawing.what, roles, stated)
    return "".join(roles[mark] for mark in marks)


def _on_holes(board: Board, drawing: Drawing) -> tuple[str, str]:
    """The marks that stand on holes, and the one that pads the rows. Padding must keep holes in place."""
    rows = {row: "".join(mark for _, mark in marks) for row, marks in enumerate(drawing.rows) if marks}
    for inside, pad in _overlays(board, _cells([list(enumerate(row)) for row in rows.values()])):
        is_piece = pad in inside.values() or pad in set(drawing.alphabet.symbols.lower())
        if drawing.legend.get(pad, NO_HOLE) == NO_HOLE and (pad in LOOKS[EMPTY] or not is_piece):
            return "".join(inside.values()), pad
    if board.lattice == "hex" and len(set(map(len, rows.values()))) == 1:  # its rows may be centred
        rows = {row: marks.replace(NO_HOLE, "") for row, marks in rows.items()}
    if len(rows) != len(board.rows):
        raise WrongBoardError(f"the position has {len(rows)} rows, but {board.label} has {len(board.rows)}")
    for (row, marks), holes in zip(rows.items(), board.rows, strict=True):
        if len(marks) != len(holes):
            sizes = f"{len(marks)} holes, but on {board.label} it has {len(holes)}"
            raise WrongBoardError(f"{drawing.row_name(row)} has {sizes}")
    return "".join(rows.values()), ""
