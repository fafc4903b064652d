"""From a drawing to a new board, or to the pieces on a known one.

`read_drawing` peels off the legend, the titles, the frame and the coordinates, and leaves rows of marks, each
with its place on its line. `read_board` then works out the columns, the lattice and which marks are holes.
`read_pieces` lays the marks on a board that is known. Padding is a mark that only fills out the short rows.
"""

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
from marblegym.envs.text.symbols import (
    EMPTY,
    LOOKS_EMPTY,
    LOOKS_FILLED,
    MARBLE,
    NO_HOLE,
    Alphabet,
    Roles,
    UnsettledError,
)

_LABEL = re.compile(r"\s*(?:from\s|[^\W\d_][\w ]*[:=])\s*", re.IGNORECASE)  # before rows on one line
_QUOTED = re.compile(rf"[\s\[(]*[{QUOTES}](.*)[{QUOTES}][\s\]),;]*")
_BRACKETED = re.compile(r"\s*\[[\s\[]*+([^\[\]]*)\][\s\],]*")
_RULED_LINE = re.compile(r"\s*([=_*~#-])\1\1+\s*")
_WIRES = re.compile(r"[\s|\\/]+")  # between the rows of a drawing that joins its holes
_DASHED_ROW = re.compile(r"\s*(\d\d?\s+)?[^\s-](\s*-+\s*[^\s-])+\s*")  # as in o-o-o
_BLANK_CELL = re.compile(r"(?<=\|)( *) (\1 ?)(?=\|)")
_ROW_NUMBERS = re.compile(r"\s*(\d\d?)[.:)](?=\s)"), re.compile(r"\s*(\d\d?)(?=\s|$)")
_FEWEST_TELLING_ROWS = 4  # fewer may be numbered, or form a triangle, by chance
_WIDEST_PADDING = 2  # above a built-in board, and to its left
_OTHERWISE = "for another board, fill out the rows with #"


class Mark(NamedTuple):
    x: int  # its place on the line, or later its column
    symbol: str


Row = list[Mark]
Grid = dict[Cell, str]


class Drawing(NamedTuple):
    what: str  # "the board" or "the position"
    rows: list[Row]
    line_numbers: list[int]  # on which each row stands
    legend: Roles
    lattice: str | None  # where coordinates show it; each mark's place is then its column
    lines: list[Line]  # all of the text but the legend and comments
    taken: dict[Line, str]  # the marks and coordinates that were read on each line
    alphabet: Alphabet

    def account(self, holes: Collection[str] = (), padding: str = "") -> None:
        """Refuse leftovers. A title may name none of `holes`, and guessed padding must fill out the rows."""
        rows = [row for row in self.rows if row]
        begin_together = len({row[0].x for row in rows}) == 1
        end_together = len({row[-1].x for row in rows}) == 1
        ends_padded = any(row[-1].symbol == padding for row in rows)
        fills_out = begin_together and (end_together or not ends_padded)
        taken = self.taken
        if not (padding == NO_HOLE or padding in self.legend or fills_out):
            taken = {line: read.replace(padding, "") for line, read in taken.items()}
        account_for(self.what, self.lines, taken, holes, _symbols_in(rows))

    def unsettled(self, counts: Counter[str], roles: Roles, expected: str) -> UnsettledError:
        """The error for the marks that have no role, in a drawing that may use the `expected` symbols."""
        unread = [symbol for symbol, _ in counts.most_common() if symbol not in roles]
        strays = [symbol for symbol in unread if symbol not in expected.lower()]
        if len(counts) > len(expected) and len(strays) == 1:
            number = next(number for number, row in enumerate(self.rows) if strays[0] in _text_of(row))
            return UnsettledError(f"{self.row_name(number)} holds {strays[0]!r}, one symbol too many", counts)
        return UnsettledError(f"{self.what} does not settle the meaning of {' and '.join(unread)}", counts)

    def row_name(self, row: int) -> str:
        name = f"row {row + 1} of {self.what}"
        line = self.line_numbers[row]
        has_several_lines = len(set(self.line_numbers)) > 1
        return f"{name} (line {line})" if line != row + 1 and has_several_lines else name


def _text_of(row: Row) -> str:
    return "".join(mark.symbol for mark in row)


def _symbols_in(rows: list[Row]) -> set[str]:
    return {mark.symbol for row in rows for mark in row}


# From a text to rows of marks


def read_drawing(text: str, what: str, alphabet: Alphabet) -> Drawing:
    legend = Roles()
    labels, lines = [], []
    for line in lines_of(tidy(_matrix_as_lines(text), what), what):
        plain = without_comment(alphabet.take_legend(line.text, legend))
        label = _LABEL.match(plain)
        if label and holds_rows(plain[label.end() :]):
            labels.append(line.with_text(label[0]))
            plain = plain[label.end() :]
        plain = _unwrapped(plain)
        if plain.strip():
            lines.append(line.with_text(plain))

    drawn = _without_frame(_without_words(lines, alphabet.symbols + "".join(legend)))
    row_lines = _without_separators([row for line in drawn for row in _split_rows(line)])
    row_lines, ruler, read = _without_coordinates(row_lines, what)
    if not any(line.text.strip() for line in row_lines):
        raise UsageError(f"{what} has no row of holes")
    rows, lattice = _placed(ruler, [line.text for line in row_lines])
    if max(len(rows), *map(len, rows)) > MAX_SIDE + 2:  # with a border of padding
        raise UsageError(f"{what} is larger than a board, which has at most {MAX_SIDE} rows and columns")
    for symbol in sorted(_symbols_in(rows)):
        if printable(symbol) != symbol:
            raise UsageError(f"{what} holds {symbol!r}, which is no visible symbol")
    rows, legend = _in_one_case(rows, legend)

    # On a hex board, a column's letter stands above its first hole, and so among the marks of any row.
    column_letters = string.ascii_lowercase if lattice == "hex" else ""
    for line, row in zip(row_lines, rows, strict=True):
        read[line.number] += _text_of(row) + column_letters
    taken = {line: read[line.number] for line in lines}
    line_numbers = [line.number for line in row_lines]
    drawing = Drawing(what, rows, line_numbers, legend, lattice, labels + lines, taken, alphabet)
    drawing.account()  # now, or a row that was taken for words would be blamed on the shape
    return drawing


def _matrix_as_lines(text: str) -> str:
    """A JSON list of rows as a drawing. Any other text stays as it is."""
    matrix = json_in(text)
    if not (isinstance(matrix, list) and matrix and all(isinstance(row, str | list) for row in matrix)):
        return text
    return "\n".join(row if isinstance(row, str) else " ".join(map(_json_mark, row)) for row in matrix)


def _json_mark(cell: object) -> str:
    if cell in (None, ""):
        return " "
    for number, symbol in ((-1, "-"), (0, "0"), (1, "1")):
        if cell == number:  # as a float or a flag too
            return symbol
    return str(cell)


def _unwrapped(line: str) -> str:
    """A row without the quotes or the brackets that a program printed around it."""
    if quoted := _QUOTED.fullmatch(line):
        holds_several = re.search(f"[{QUOTES}]", quoted[1])
        return line if holds_several else quoted[1]
    if bracketed := _BRACKETED.fullmatch(line):
        cells = re.split(r"[\s,]+", bracketed[1].replace("-1", "-").strip())
        return " ".join(cells)
    return line


def _without_words(lines: list[Line], symbols: str) -> list[Line]:
    """The rows, less the words above and below them, and less a ruled line in a mark that no row uses."""
    plainly_drawn = "".join(
        line.text for line in lines if is_row(line.text, symbols) and not is_ruler(line.text)
    )
    rows = [line for line in lines if is_row(line.text, symbols + plainly_drawn)]
    ruled = [line for line in rows[:1] + rows[-1:] if _RULED_LINE.fullmatch(line.text)]
    used = {symbol for line in rows if line not in ruled for symbol in line.text} - set(" \t/")
    if len(used) < 2:
        return rows
    return [line for line in rows if line not in ruled or line.text.strip()[0] in used]


def _without_frame(lines: list[Line]) -> list[Line]:
    """Drop the lines of a box or a table around the holes, and the wires between rows."""
    lines = [line.with_text(re.sub(r"[\u2502\u2551]", "|", line.text)) for line in lines]
    rows = [line for line in lines if not FRAME.fullmatch(line.text)]
    inner = [row.text for row in rows if not is_ruler(row.text)]
    is_framed = inner and all(text.count("|") >= 2 for text in inner)
    if not is_framed:
        return [line for line in lines if not _WIRES.fullmatch(line.text)]
    inside_frame = "".join(text[text.index("|") : text.rindex("|")] for text in inner)
    draws_only_pieces = len(set(inside_frame) - set(" |")) == 1
    if draws_only_pieces:
        return [row.with_text(_BLANK_CELL.sub(r"\1.\2", row.text)) for row in rows]
    return rows


def _split_rows(line: Line) -> list[Line]:
    """The rows that `/` separates. Spaces around every slash belong to it, and indent no row."""
    parts = line.text.rstrip().split(" / ")
    has_spaced_slashes = all(re.fullmatch(r"[^\s/]([^/]*[^\s/])?", part) for part in parts)
    separator = " / " if has_spaced_slashes else "/"
    return [line.with_text(row) for row in line.text.split(separator) if row.strip()]


def _without_separators(rows: list[Line]) -> list[Line]:
    """Turn the commas or bars between cells, and the dashes that join holes, into spaces."""
    body = [row.text for row in rows if not is_ruler(row.text)]
    for separator in ",;|":
        if not all(separator in text for text in body):
            continue
        table = [[cell.strip(f" {QUOTES}") for cell in row.text.split(separator)] for row in rows]
        is_indented = any(text[0].isspace() for text in body)
        has_wide_cells = any(len(cell) > 1 for cells in table for cell in cells)
        if is_indented or has_wide_cells:  # then the spacing shows the columns
            return [row.with_text(row.text.replace(separator, " ")) for row in rows]
        texts = [" ".join(cell or " " for cell in cells) for cells in table]
        return [row.with_text(text) for row, text in zip(rows, texts, strict=True) if text.strip()]
    if all(_DASHED_ROW.fullmatch(text) for text in body):
        return [row.with_text(row.text.replace("-", " ")) for row in rows]
    return rows


def _without_coordinates(rows: list[Line], what: str) -> tuple[list[Line], str | None, dict[int, str]]:
    """The rows with spaces for their numbers, the ruler above them, and what was read, by line number."""
    ruler = None
    read = defaultdict[int, str](str)
    if len(rows) > 1 and is_ruler(rows[-1].text):
        read[rows[-1].number] = rows[-1].text
        rows = rows[:-1]
    if len(rows) > 1 and _begins_with_ruler(rows):
        ruler = rows[0].text
        read[rows[0].number] = ruler
        rows = rows[1:]
    if numbered := _without_numbers(rows, has_ruler=ruler is not None):
        rows, numbers = numbered
        for row, number in zip(rows, numbers, strict=True):
            read[row.number] += f"{number}.:){number}"  # with any punctuation, and on both sides
        if numbers[0] > numbers[-1]:
            notify(f"{what} numbers its rows from the bottom; here its top row is row 1")
    return rows, ruler, read


def _begins_with_ruler(rows: list[Line]) -> bool:
    """Above numbered rows, any letters will do: a hex board's first row may begin at any column."""
    if is_ruler(rows[0].text):
        return True
    is_lettered = re.fullmatch(r"\s*([a-z]\s+)*[a-z]\s*", rows[0].text)
    return bool(is_lettered and _without_numbers(rows[1:], has_ruler=True))


def _without_numbers(rows: list[Line], has_ruler: bool) -> tuple[list[Line], list[int]] | None:
    """The rows less their numbers, and those numbers, if they count up or down from 0 or 1."""
    for pattern in _ROW_NUMBERS:
        matches = [pattern.match(row.text) for row in rows]
        found = [match for match in matches if match]
        numbers = [int(match[1]) for match in found]
        if not numbers or min(numbers) > 1:
            continue
        rising = list(range(min(numbers), min(numbers) + len(rows)))
        if numbers not in (rising, rising[::-1]):
            continue
        texts = [" " * match.end() + match.string[match.end() :] for match in found]
        has_enough_rows = len(rows) >= _FEWEST_TELLING_ROWS
        ends_with_numbers = all(
            text.split()[-1:] == [str(number)] for text, number in zip(texts, numbers, strict=True)
        )
        if has_enough_rows and ends_with_numbers:
            texts = [text.rstrip().rstrip(string.digits) for text in texts]
        if has_ruler or has_enough_rows or not re.search(r"\d", "".join(texts)):
            return [row.with_text(text) for row, text in zip(rows, texts, strict=True)], numbers
    return None


def _marks(text: str) -> Row:
    marks = []
    x = 0
    for symbol in text:
        if not symbol.isspace():
            marks.append(Mark(x, symbol))
        x += 2 if unicodedata.east_asian_width(symbol) == "W" else 1
    return marks


def _tab_width(texts: list[str]) -> int:
    """A tab between cells is one column. One that only indents is as wide as makes the rows symmetric."""
    if not any("\t" in text.strip() for text in texts):
        for width in (2, 4, 8):
            rows = [_marks(text.expandtabs(width)) for text in texts]
            middles = {row[0].x + row[-1].x for row in rows if row}
            if len(middles) == 1:
                return width
    return 2


def _placed(ruler: str | None, texts: list[str]) -> tuple[list[Row], str | None]:
    """The marks of each row. Where letters name the columns, they fix each mark's column and the lattice."""
    width = _tab_width(texts)
    rows = [_marks(text.expandtabs(width)) for text in texts]
    if ruler is None:
        return rows, None
    names = _marks(ruler.expandtabs(width).lower())
    if hex_rows := _under_hex_letters(names, rows):
        return hex_rows, "hex"
    column_at = {name.x: ord(name.symbol) for name in names}
    if all(mark.x in column_at for row in rows for mark in row):
        return [[Mark(column_at[mark.x], mark.symbol) for mark in row] for row in rows], "square"
    return rows, None


def _under_hex_letters(names: Row, rows: list[Row]) -> list[Row] | None:
    """The holes of a hex board in their columns, if the top mark of each slanted column is its letter."""
    half_column = math.gcd(*(mark.x - names[0].x for row in (names, *rows) for mark in row))
    slanted = _slanted_columns([names, *rows], 2 * half_column)
    if not slanted:
        return None
    lettered: set[int] = set()
    holes = []
    for row in slanted:
        tops = [mark for mark in row if mark.x not in lettered]
        if any(ord(mark.symbol) - ord("a") != mark.x for mark in tops):
            return None
        holes.append([mark for mark in row if mark.x in lettered])
        lettered.update(mark.x for mark in tops)
    return holes[1:]


def _gaps(rows: list[Row]) -> list[int]:
    """The distances between neighbours in a row."""
    return [right.x - left.x for row in rows for left, right in itertools.pairwise(row)]


def _slanted_columns(rows: list[Row], pitch: int = 0) -> list[Row] | None:
    """The columns, from 0, of rows that are each shifted by half a column; None if they are not.

    The pitch is the distance between two columns.
    """
    pitch = pitch or math.gcd(*_gaps(rows))
    beginnings = [(number, row[0].x) for number, row in enumerate(rows) if row]
    if pitch < 2 or len(beginnings) < 2:
        return None
    top, origin = beginnings[0]
    even_shifts = {(x - origin) % pitch for number, x in beginnings if (number - top) % 2 == 0}
    odd_shifts = {(x - origin) % pitch for number, x in beginnings if (number - top) % 2 == 1}
    # An odd pitch has no exact half, and either neighbour of it will do.
    if even_shifts != {0} or odd_shifts not in ({pitch // 2}, {pitch - pitch // 2}):
        return None
    slanted = []
    for number, row in enumerate(rows):
        slant = (number - top + 1) // 2
        slanted.append([Mark((mark.x - origin) // pitch + slant, mark.symbol) for mark in row])
    left = min(row[0].x for row in slanted if row)
    return [[Mark(mark.x - left, mark.symbol) for mark in row] for row in slanted]


def _in_one_case(rows: list[Row], legend: Roles) -> tuple[list[Row], Roles]:
    """The marks in lower case, or as the legend spells them, and the legend of those that are drawn."""
    used = _symbols_in(rows)
    has_one_letter = len({symbol.lower() for symbol in used} - set("#-")) == 1  # as in OOoOO
    keep_case: Collection[str] = legend
    if not legend and has_one_letter:
        keep_case = used
    spelling = {symbol.swapcase(): symbol for symbol in keep_case} | {symbol: symbol for symbol in keep_case}
    rows = [[Mark(x, spelling.get(symbol, symbol.lower())) for x, symbol in row] for row in rows]
    drawn = {spelling.get(symbol) for symbol in used}
    return rows, {symbol: role for symbol, role in legend.items() if symbol in drawn}


# From marks to a new board


@notices_if_read()
def read_board(text: str, alphabet: Alphabet, lattice: object, harmless: Collection[object] = ()) -> Board:
    """The board that a text draws. Its title may name the `harmless` holes, or else its goal."""
    stated_lattice = None if lattice is None else one_of("lattice", str(lattice).lower(), DIRECTIONS)
    if not text.strip() or not (is_row(text) or re.search(r"[\n/=.]", text.strip())):
        raise UsageError(unknown("board", text, BOARDS))
    drawing = read_drawing(text, "the board", alphabet)
    rows, known_lattice = _columns(drawing, stated_lattice)
    marks = _grid_of(rows)
    if built_in := _as_built_in(drawing, marks, known_lattice):
        holes, known_lattice, padding = built_in
    else:
        holes = _holes_among(drawing, marks)
        padding = ""
    triangle = [(y, x) for y in range(len(rows)) for x in range(y + 1)]
    if not known_lattice and len(rows) >= _FEWEST_TELLING_ROWS and list(holes) == triangle:
        raise UsageError("this triangle may have six directions or four; stagger its rows, or give a lattice")
    board = board_of(holes, known_lattice or "square")
    goal = [board.names[hole] for hole in board.empty if hole == board.goal]
    drawing.account(set(board.names).difference(harmless or goal), padding)
    return board


def _grid_of(rows: list[Row]) -> Grid:
    return {(number, mark.x): mark.symbol for number, row in enumerate(rows) for mark in row}


def _extent(marks: Grid) -> tuple[range, range]:
    """The rows and the columns that the marks span."""
    ys, xs = zip(*(marks or [(0, 0)]), strict=True)
    return range(min(ys), max(ys) + 1), range(min(xs), max(xs) + 1)


def _built_in_boards(lattice: str | None) -> list[Board]:
    return [board for board in BOARDS.values() if lattice in (None, board.lattice)]


def _columns(drawing: Drawing, lattice: str | None) -> tuple[list[Row], str | None]:
    """The marks in their columns, and the lattice if anything says it."""
    if not drawing.lattice:
        _refuse_side_by_side(drawing.rows)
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
    is_padded = _padding(drawing) or {NO_HOLE, MARBLE} <= _symbols_in(rows)
    if is_padded or not all(rows):
        return rows, lattice
    return _unpadded_columns(drawing, rows, lattice)


def _refuse_side_by_side(rows: list[Row]) -> None:
    """A strip that is blank in every row, and wider than the usual gap, lies between two drawings."""
    all_marks = sorted(itertools.chain(*rows))
    widest_strip = max(_gaps([all_marks]), default=0)
    gaps = _gaps(rows)
    if gaps and widest_strip > statistics.mode(gaps):
        raise UsageError("two drawings stand side by side; give only the start, or fill the gap with #")


def _straight_columns(drawing: Drawing) -> list[Row]:
    """The columns of rows whose marks stand above one another."""
    places = [mark.x for row in drawing.rows for mark in row]
    if gaps := _gaps(drawing.rows):
        pitch = statistics.mode(gaps)
    else:
        pitch = math.gcd(*(x - min(places) for x in places)) or 1
    usual_offset = statistics.mode(x % pitch for x in places)
    for number, row in enumerate(drawing.rows):
        if any(mark.x % pitch != usual_offset for mark in row):
            raise UsageError(f"{drawing.row_name(number)} is not spaced like the others; {_OTHERWISE}")
    return [[Mark(mark.x // pitch, mark.symbol) for mark in row] for row in drawing.rows]


def _unpadded_columns(drawing: Drawing, rows: list[Row], lattice: str | None) -> tuple[list[Row], str | None]:
    """Rows that all stand at the margin do not say where they begin, unless a built-in board has them.

    A drawing that differs from a built-in board in just one row is taken for a slip, and refused.
    """
    lengths = [len(row) for row in rows]
    margin = rows[0][0].x
    at_margin = all(row[0].x == margin and row[-1].x == margin + len(row) - 1 for row in rows)
    for board in _built_in_boards(lattice):
        if len(board.rows) != len(rows):
            continue
        columns = [[board.cells[hole][1] for hole in holes] for holes in board.rows]
        wrong = [number for number, length in enumerate(lengths) if length != len(columns[number])]
        if not wrong and at_margin:
            return list(map(_moved_to, columns, rows)), board.lattice
        if not wrong:
            _refuse_shifted_row(drawing, rows, board, columns)
        has_indented_rows = any(row[0] > 0 for row in columns)
        if at_margin and len(wrong) == 1 and has_indented_rows:
            (number,) = wrong
            sizes = f"{lengths[number]} holes, but on {board.name} it has {len(columns[number])}"
            raise UsageError(f"{drawing.row_name(number)} has {sizes}; {_OTHERWISE}")
    is_symmetric_hex = lattice == "hex" and lengths == lengths[::-1]
    could_be_centred = is_symmetric_hex or len({length % 2 for length in lengths}) == 1
    if at_margin and could_be_centred and lengths[0] < max(lengths):
        raise UsageError("the board's short rows may begin on the left or be centred; fill them out with #")
    return rows, lattice


def _moved_to(columns: list[int], row: Row) -> Row:
    return [Mark(column, mark.symbol) for column, mark in zip(columns, row, strict=True)]


def _refuse_shifted_row(drawing: Drawing, rows: list[Row], board: Board, columns: list[list[int]]) -> None:
    """Refuse a row that stands elsewhere against the board's `columns` than any other row does."""
    shifts = []
    for row, row_columns in zip(rows, columns, strict=True):
        shifts.append({mark.x - column for mark, column in zip(row, row_columns, strict=True)})
    for number, shift in enumerate(shifts):
        if shifts.count(shift) == 1:
            raise UsageError(f"{drawing.row_name(number)} is not spaced as on {board.name}; {_OTHERWISE}")


def _overlays(board: Board, marks: Grid) -> Iterator[tuple[Grid, str]]:
    """For each way to lay the board on the marks: those on its holes, and any padding around them."""
    ys, xs = _extent(marks)
    is_rectangle = len(marks) == len(ys) * len(xs)
    for top, left in itertools.product(ys[: _WIDEST_PADDING + 1], xs[: _WIDEST_PADDING + 1]):
        inside = {(y, x): marks.get((top + y, left + x), "") for y, x in board.cells}
        outside = Counter(marks.values()) - Counter(inside.values())
        if not all(inside.values()) or len(outside) > 1:
            continue
        padding = "".join(outside)
        # The symbol of the empty hole may fill out a rectangle too.
        if padding not in inside.values() or is_rectangle:
            yield inside, padding


def _as_built_in(drawing: Drawing, marks: Grid, lattice: str | None) -> tuple[Grid, str, str] | None:
    """The holes, the lattice and the padding, if this is a built-in board with at most one empty hole.

    Such a board shows plainly, whatever its symbols.
    """
    for board in _built_in_boards(lattice):
        for inside, padding in _overlays(board, marks):
            roles = _roles_on_full_board(Counter(inside.values()), padding, drawing.legend)
            if roles is None:
                continue
            drawing.alphabet.report(drawing.what, roles, drawing.legend)
            shows_lattice = board.lattice == "square" or drawing.lattice or _slanted_columns(drawing.rows)
            if padding in roles or not shows_lattice:
                notify(f"the board has the rows of {board.name}, so it is read as that")
            return {cell: roles[symbol] for cell, symbol in inside.items()}, board.lattice, padding
    return None


def _roles_on_full_board(counts: Counter[str], padding: str, legend: Roles) -> Roles | None:
    """The commonest mark is the marble, if it fills all holes but one and nothing speaks against that."""
    marble, *others = [symbol for symbol, _ in counts.most_common()]
    if counts[marble] < counts.total() - 1:
        return None
    # In our own symbols, these draw a board with one hole less, and a board with no marbles.
    if (marble == MARBLE and others == [NO_HOLE]) or (marble == EMPTY and not others):
        return None
    roles = {marble: MARBLE} | dict.fromkeys(others, EMPTY)
    has_two_roles = padding == marble or (padding in roles and padding in legend)
    agrees_with_legend = legend.items() <= ({padding: NO_HOLE} | roles).items()
    return roles if agrees_with_legend and not has_two_roles else None


def _holes_among(drawing: Drawing, marks: Grid) -> Grid:
    """A marble or an empty hole for each cell of a board that is not built in."""
    spacings = [below - above for above, below in itertools.pairwise(drawing.line_numbers)]
    if not drawing.lattice and len(set(spacings)) > 1:
        after_widest = spacings.index(max(spacings)) + 1
        raise UsageError(f"{drawing.row_name(after_widest)} begins a second drawing")
    counts = Counter(marks.values())
    stated = drawing.legend
    if stated or counts.keys() - {MARBLE, EMPTY, NO_HOLE}:
        roles = drawing.alphabet.roles(counts, {_padding(drawing): NO_HOLE} | stated, is_start=True)
    else:
        roles = {symbol: symbol for symbol in counts}
    if counts.keys() - roles.keys():
        expected = MARBLE + EMPTY + NO_HOLE if NO_HOLE in counts else MARBLE + EMPTY
        raise drawing.unsettled(counts, roles, expected)
    holes = {cell: roles[symbol] for cell, symbol in marks.items() if roles[symbol] != NO_HOLE}
    guessed_empty = {cell for cell, role in holes.items() if role == EMPTY and marks[cell] not in stated}
    if _may_be_padding(guessed_empty, marks, has_padding=len(holes) < len(marks)):
        raise UnsettledError("the symbol in the board's corners may be an empty hole or no hole", counts)
    drawing.alphabet.report(drawing.what, {symbol: roles[symbol] for symbol in counts}, stated)
    return holes


def _may_be_padding(empty: set[Cell], marks: Grid, has_padding: bool) -> bool:
    """Whether the empty holes of a rectangle are in all four corners, or fill one of them."""
    ys, xs = _extent(marks)
    if len(marks) != len(ys) * len(xs) or min(len(ys), len(xs)) < 3:
        return False
    corners = set()
    fills_a_corner = False
    for y, inner_y in ((ys[0], ys[1]), (ys[-1], ys[-2])):
        for x, inner_x in ((xs[0], xs[1]), (xs[-1], xs[-2])):
            corners.add((y, x))
            if {(y, x), (inner_y, x), (y, inner_x)} <= empty:
                fills_a_corner = True
    return corners <= empty or (fills_a_corner and not has_padding)


def _padding(drawing: Drawing) -> str:
    """The symbol for no hole, if any: as stated, or `#`, or one too many that only fills out the rows."""
    stated = drawing.legend
    texts = [_text_of(row) for row in drawing.rows if row]
    counts = Counter("".join(texts))
    unstated = counts.keys() - stated.keys()
    has_one_too_many = len(unstated) > len({MARBLE, EMPTY} - set(stated.values()))
    at_ends = [
        symbol
        for symbol in unstated
        if _is_only_at_ends(symbol, texts) and 1 < counts[symbol] < counts.total() - 2
    ]
    begin_together = len({row[0].x for row in drawing.rows if row}) == 1
    if NO_HOLE in stated.values():
        fitting = [symbol for symbol, role in stated.items() if role == NO_HOLE]
    elif NO_HOLE in at_ends or (has_one_too_many and NO_HOLE in unstated):
        fitting = [NO_HOLE]
    elif has_one_too_many and begin_together:
        fitting = [symbol for symbol in at_ends if symbol not in LOOKS_FILLED]
    else:
        fitting = []
    return fitting[0] if len(fitting) == 1 else ""


def _is_only_at_ends(symbol: str, texts: list[str]) -> bool:
    """Whether it stands only at the ends of rows, and in a border above and below them."""
    for number, text in enumerate(texts):
        is_border = number in (0, len(texts) - 1) and len(set(text)) == 1
        middle = text.strip(symbol)
        if not is_border and (not middle or symbol in middle):
            return False
    return True


# From marks to the pieces on a known board


def read_pieces(board: Board, drawing: Drawing, is_start: bool, goals: Collection[object]) -> str:
    """One of the alphabet's symbols for each hole of a known board. A title may name the `goals`."""
    marks, padding = _on_holes(board, drawing)
    drawing.account(set(board.names).difference(goals), padding)
    alphabet = drawing.alphabet
    counts = Counter(marks)
    stated = {symbol: role for symbol, role in drawing.legend.items() if role != NO_HOLE}
    roles = alphabet.roles(counts, stated)
    if any(symbol not in roles or drawing.legend.get(symbol) == NO_HOLE for symbol in counts):
        raise drawing.unsettled(counts, roles, alphabet.symbols)
    marbles = sum(count for symbol, count in counts.items() if roles[symbol] == MARBLE)
    if is_start and not stated and marbles == 1:
        raise UnsettledError("the position may have one marble left, or one empty hole", counts)
    alphabet.report(drawing.what, roles, stated)
    return "".join(roles[symbol] for symbol in marks)


def _on_holes(board: Board, drawing: Drawing) -> tuple[str, str]:
    """The marks that stand on holes, and the padding. Rows without padding need only the right lengths."""
    texts = {number: _text_of(row) for number, row in enumerate(drawing.rows) if row}
    grid = {(y, x): symbol for y, text in enumerate(texts.values()) for x, symbol in enumerate(text)}
    for inside, padding in _overlays(board, grid):
        has_other_role = drawing.legend.get(padding, NO_HOLE) != NO_HOLE
        is_piece = padding in inside.values() or padding in set(drawing.alphabet.symbols.lower())
        if not has_other_role and (padding in LOOKS_EMPTY or not is_piece):
            return "".join(inside.values()), padding
    is_rectangle = len({len(text) for text in texts.values()}) == 1
    if board.lattice == "hex" and is_rectangle:  # its rows may be centred
        texts = {number: text.replace(NO_HOLE, "") for number, text in texts.items()}
    if len(texts) != len(board.rows):
        raise WrongBoardError(f"the position has {len(texts)} rows, but {board.label} has {len(board.rows)}")
    for number, holes in zip(texts, board.rows, strict=True):
        if len(texts[number]) != len(holes):
            sizes = f"{len(texts[number])} holes, but on {board.label} it has {len(holes)}"
            raise WrongBoardError(f"{drawing.row_name(number)} has {sizes}")
    return "".join(texts.values()), ""
