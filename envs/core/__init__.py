"""What every game is made of: `Rules`, `Notation`, `Simulator`, boards, settings and the compiler helpers."""
