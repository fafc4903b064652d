"""The fox games on sets of (row, column), written for clarity and apart from the package."""

from typing import NamedTuple

DIRECTIONS = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]
WORDS = {-1: "up", 0: "sideways", 1: "down"}


def cell(name):
    return int(name[1:]) - 1, ord(name[0]) - ord("a")


def name(point):
    return f"{chr(ord('a') + point[1])}{point[0] + 1}"


def moved(point, direction, distance=1):
    return point[0] + distance * direction[0], point[1] + distance * direction[1]


class Position(NamedTuple):
    geese: frozenset
    foxes: frozenset
    side: str
    chain: tuple | None = None


class Reference:
    """`table` has the keys of a variant's file."""

    def __init__(self, table):
        self.table = table
        rows = ["".join(row.split()) for row in table["start"].split("\n") if row.strip()]
        marks = {(y, x): mark for y, row in enumerate(rows) for x, mark in enumerate(row) if mark != "#"}
        self.points = list(marks)
        geese, foxes = (frozenset(point for point in marks if marks[point] == piece) for piece in "GF")
        self.start = Position(geese, foxes, table.get("first", "geese"))
        self.joined = {
            frozenset((p, moved(p, d)))
            for p in marks
            for d in DIRECTIONS
            if moved(p, d) in marks and any(self.on(line, p, d) for line in table["lines"])
        }

    @staticmethod
    def on(line, point, direction):
        if "-" not in line:
            return line == ("diagonals" if all(direction) else "columns" if direction[0] else "rows")
        first, last = map(cell, line.split("-"))
        run = [moved(first, direction, distance) for distance in range(26)]
        return last in run and point in run[: run.index(last)]

    def options(self, at):
        """By the name of each action, the position after it, before any chain is looked for."""
        steps, jumps, full = {}, {}, at.geese | at.foxes
        allowed = self.table.get(f"{at.side}_steps", WORDS.values())
        for piece in [at.chain] if at.chain else at.geese if at.side == "geese" else at.foxes:
            for direction in (direction for direction in DIRECTIONS if WORDS[direction[0]] in allowed):
                near, far = moved(piece, direction), moved(piece, direction, 2)
                if frozenset((piece, near)) not in self.joined:
                    continue
                if near not in full and at.side == "geese":
                    steps[f"{name(piece)}-{name(near)}"] = Position(at.geese ^ {piece, near}, at.foxes, "fox")
                elif near not in full:
                    steps[f"{name(piece)}-{name(near)}"] = Position(
                        at.geese, at.foxes ^ {piece, near}, "geese"
                    )
                elif (
                    at.side == "fox"
                    and near in at.geese
                    and far not in full
                    and frozenset((near, far)) in self.joined
                ):
                    jumps[f"{name(piece)}x{name(far)}"] = Position(
                        at.geese - {near}, at.foxes ^ {piece, far}, "fox", far
                    )
        captures = self.table["captures"]
        if at.chain:
            return jumps | (
                {"pass": Position(at.geese, at.foxes, "geese")} if jumps and captures == "optional" else {}
            )
        return steps if captures == "none" else jumps if jumps and captures == "compulsory" else steps | jumps

    def winner(self, at):
        fortress = set(map(cell, self.table.get("fortress", ())))
        if len(at.geese) <= self.table.get("too_few_geese", 0) or at.foxes & set(
            map(cell, self.table.get("fox_goal", ()))
        ):
            return "fox"
        if fortress and fortress <= at.geese:
            return "geese"
        return None if self.options(at) else "fox" if at.side == "geese" else "geese"

    def children(self, at):
        def settled(after):
            over = after.chain and self.winner(after._replace(chain=None, side="fox")) == "fox"
            return (
                Position(after.geese, after.foxes, "geese")
                if after.chain and (over or not self.options(after))
                else after
            )

        return {} if self.winner(at) else {move: settled(after) for move, after in self.options(at).items()}

    def text(self, at):
        rows = {}
        for point in self.points:
            rows[point[0]] = rows.get(point[0], "") + (
                "G" if point in at.geese else "F" if point in at.foxes else "."
            )
        return " ".join(
            ["/".join(rows.values()), at.side, *([f"chain={name(at.chain)}"] if at.chain else [])]
        )

    def solve(self, root):
        """By position: its value for the side that acts, and its distance. Round n finds the distances n."""
        graph, waiting = {}, [root]
        while waiting:
            if (at := waiting.pop()) not in graph:
                graph[at] = list(self.children(at).values())
                waiting += graph[at]
        known = {at: (1 if self.winner(at) == at.side else -1, 0) for at in graph if not graph[at]}
        for distance in range(1, len(graph)):
            found = {}
            for at in graph.keys() - known.keys():
                values = [
                    known[c][0] * (1 if c.side == at.side else -1) if c in known else 0 for c in graph[at]
                ]
                if max(values):
                    found[at] = max(values), distance
            if not found:
                break
            known |= found
        return {at: known.get(at, (0, None)) for at in graph}


# Small, with repetition, chains of captures, and draws.
SMALL = {
    "start": "GGGG\nG..G\n.F..",
    "lines": ["rows", "columns", "a1-c3", "d1-b3"],
    "captures": "optional",
    "too_few_geese": 3,
}
