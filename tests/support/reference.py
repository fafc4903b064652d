"""The rules again, slow and obvious, on sets of (row, column). It shares no code with the kernels."""

STRAIGHT = [(-1, 0), (1, 0), (0, -1), (0, 1)]
EIGHT_WAYS = [*STRAIGHT, (-1, -1), (-1, 1), (1, -1), (1, 1)]
CROSS = [(r, c) for r in range(7) for c in range(7) if 2 <= r <= 4 or 2 <= c <= 4]


def name(cell):
    return f"{'abcdefghijklmnopqrstuvwxyz'[cell[1]]}{cell[0] + 1}"


def cell_of(text):
    return int(text[1:]) - 1, ord(text[0]) - ord("a")


def shifted(cell, way, distance=1):
    return cell[0] + way[0] * distance, cell[1] + way[1] * distance


def between(a, b):
    return (a[0] + b[0]) // 2, (a[1] + b[1]) // 2


class Solitaire:
    def __init__(self, cells, six_ways, position):
        self.cells = list(cells)
        self.ways = STRAIGHT + [(-1, -1), (1, 1)] * six_ways
        self.marbles = {c for c, piece in zip(cells, position.replace("/", ""), strict=True) if piece == "o"}
        self.moves, self.landed = 0, None

    def legal(self):
        empty = set(self.cells) - self.marbles
        return sorted(
            f"{name(marble)}-{name(shifted(marble, way, 2))}"
            for marble in self.marbles
            for way in self.ways
            if shifted(marble, way) in self.marbles and shifted(marble, way, 2) in empty
        )

    def play(self, move):
        origin, target = map(cell_of, move.split("-"))
        self.marbles = self.marbles - {origin, between(origin, target)} | {target}
        self.moves += origin != self.landed
        self.landed = target

    def pieces(self):
        return "".join("o" if cell in self.marbles else "." for cell in self.cells)


class FoxAndGeese:
    def __init__(self, position, layout, nest_egg=True, huffing=True, max_cycles=300):
        def read(rows):
            rows = rows.replace("/", "") if nest_egg else rows.replace("/", "").replace("E", "G")
            return {cell: piece for cell, piece in zip(CROSS, rows, strict=True) if piece != "."}

        rows, self.side, captured = position.split()
        self.board, self.captured = read(rows), int(captured)
        self.home = [cell for cell, piece in read(layout).items() if piece == "G"]
        self.huffing, self.max_turns = huffing, 2 * max_cycles
        self.history = {"geese": [], "fox": []}
        self.in_chain = self.in_huff = False
        self.turns, self.reason = 0, None

    def where(self, pieces):
        return [cell for cell, piece in self.board.items() if piece in pieces]

    def is_empty(self, cell):
        return cell in CROSS and cell not in self.board

    def steps(self, side):
        pieces, ways = ("F", STRAIGHT) if side == "fox" else ("GE", STRAIGHT[1:])
        return [
            (a, shifted(a, way)) for a in self.where(pieces) for way in ways if self.is_empty(shifted(a, way))
        ]

    def captures(self):
        (fox,) = self.where("F")
        return [
            f"{name(fox)}x{name(shifted(fox, way, 2))}"
            for way in EIGHT_WAYS
            if shifted(fox, way) in self.board and self.is_empty(shifted(fox, way, 2))
        ]

    def legal(self):
        if self.reason:
            return []
        if self.in_chain:
            return sorted([*self.captures(), "pass"])
        if self.in_huff:
            return sorted([f"+{name(cell)}" for cell in self.home if self.is_empty(cell)] + ["pass"])
        steps, captures = self.steps(self.side), self.captures() if self.side == "fox" else []
        last = self.history[self.side][-3:]
        if len(last) == 3 and last[0] == last[2] == last[1][::-1] and len(steps) + len(captures) > 1:
            steps = [step for step in steps if step != last[1]]
        return sorted([f"{name(a)}-{name(b)}" for a, b in steps] + captures)

    def play(self, move):
        if self.in_huff:
            if move != "pass":
                self.board[cell_of(move[1:])] = "G"
            self.in_huff = False
            self.before_flock_moves()
        elif move == "pass":
            self.end_fox_turn(huffed=True)
        elif "x" in move:
            self.capture(cell_of(move[:2]), cell_of(move[3:]))
        else:
            self.step(cell_of(move[:2]), cell_of(move[3:]))
        if not self.reason and self.turns >= self.max_turns:
            self.reason = "turn_limit"

    def capture(self, origin, target):
        self.board[target] = self.board.pop(origin)
        self.history["fox"] = []
        if self.board.pop(between(origin, target)) == "E":
            self.reason = "nest_robbed"
            return
        self.captured += 1
        self.in_chain = True
        if not self.captures():
            self.end_fox_turn(huffed=False)

    def step(self, origin, target):
        could_capture = bool(self.captures())
        self.board[target] = self.board.pop(origin)
        self.history[self.side].append((origin, target))
        if self.side == "fox":
            self.end_fox_turn(could_capture)
            return
        self.side, self.turns = "fox", self.turns + 1
        nest = [self.board.get(cell, ".") for cell in CROSS[-6:]]
        if not self.steps("fox") and not self.captures():
            self.reason = "fox_trapped"
        elif self.captured >= 12:
            self.reason = "geese_captured"
        elif nest.count("G") == 5 and "E" in nest[3:]:
            self.reason = "escaped"

    def end_fox_turn(self, huffed):
        self.side, self.turns, self.in_chain = "geese", self.turns + 1, False
        self.in_huff = huffed and self.huffing and any(map(self.is_empty, self.home))
        if not self.in_huff:
            self.before_flock_moves()

    def before_flock_moves(self):
        if not self.steps("geese"):
            self.reason = "geese_captured" if self.captured >= 12 else "geese_blocked"

    def pieces(self):
        return "".join(self.board.get(cell, ".") for cell in CROSS)

    def score(self):
        flock = len(self.where("G")) + 7 * len(self.where("E"))
        return {"fox": self.captured + 7 * (self.reason == "nest_robbed"), "geese": flock}
