// What differs between the games, apart from their rules, which only the server knows.

export const PERSON = "";

export const GAMES = {
  solitaire: {
    seats: { player: PERSON },
    piece: "marble",
    switches: [], // the rules that have a checkbox, and outlast a change of start
    keepsStart: true, // whether New game repeats a pasted or dealt position
    hasMatch: false,
    invitation: "Jump a marble over its neighbour into an empty hole. Leave only one, on the goal.",
  },
  fox_and_geese: {
    seats: { fox: "alphabeta:2", geese: PERSON },
    piece: "piece",
    switches: ["nest_egg", "huffing"],
    keepsStart: false,
    hasMatch: true,
    invitation: "The geese try to trap the fox. The fox captures by jumping, also diagonally.",
  },
  fox_game: {
    seats: { fox: "alphabeta:2", geese: PERSON },
    piece: "piece",
    switches: [],
    keepsStart: false,
    hasMatch: false,
    invitation: "Pieces step along the lines. Choose a variant under Start, or paste your own variant's file.",
  },
};
