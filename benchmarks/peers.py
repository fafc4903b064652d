"""Steps per second beside the peers' Connect Four. No peer ships our games."""

import workloads as w
from timing import print_header, print_machine, print_row, rates, ratios, spread

PEERS = ("pgx", "jax", "envpool", "open_spiel")


def main():
    print_machine("numba", "numpy", "gymnasium", "pettingzoo", "stable-baselines3", *PEERS)
    pgx = ("Pgx, 4,096", w.pgx_connect_four())
    envpool = ("EnvPool, 4,096", w.envpool_connect_four())
    print_header("Ours", "M steps/s", "Peer", "M steps/s", "Ratio")
    for name, ours, peer_name, peer in (
        ("`Solitaire-v0`, 4,096", w.vector("Solitaire"), *pgx),
        ("`Geese-v0`, 4,096", w.vector("Geese"), *pgx),
        ("`Fox-v0`, 4,096", w.vector("Fox"), *pgx),
        ("`FoxAndGeeseBatch`, 4,096", w.both_sides(), *pgx),
        ("`FoxGameBatch`, `traditional13`, 4,096", w.fox_game("traditional13"), *pgx),
        ("`FoxGameBatch`, `hounds8`, 4,096", w.fox_game("hounds8"), *pgx),
        ("`Solitaire-v0`, 4,096", w.vector("Solitaire"), *envpool),
        ("`FoxAndGeeseBatch`, 4,096", w.both_sides(), *envpool),
        ("`FoxGameBatch`, `hounds8`, 4,096", w.fox_game("hounds8"), *envpool),
        (
            "`FoxAndGeese-v0`, AEC",
            w.aec("marblegym/FoxAndGeese-v0"),
            "PettingZoo",
            w.aec("classic/connect_four-v3"),
        ),
        ("`Solitaire-v0`, one env", w.single_solitaire(), "OpenSpiel", w.open_spiel_connect_four()),
        ("`States.expand`, 512", w.expand(observe=False), *pgx),
        ("the same, with `observe` and `masks`", w.expand(observe=True), *pgx),
        ("`States.step`, one state", w.state_step(), "OpenSpiel's `child`", w.open_spiel_child()),
        ("SB3 `VecEnv`, 256", w.sb3(native=True), "`DummyVecEnv` over ours", w.sb3(native=False)),
    ):
        mine, theirs = rates(ours, peer)
        gains = ratios(mine, theirs)
        print_row(name, spread(mine, 1e6), peer_name, spread(theirs, 1e6), spread(gains))


if __name__ == "__main__":
    main()
