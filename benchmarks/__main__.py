"""`make bench`, or `make bench ONLY=name`. Each figure is a ratio within this run: machines vary twofold."""

import sys

from benchmarks import checking, engine, programs, queue_pairs, release, replay, reports, scale, sweeps, whole_runs
from benchmarks.measuring import Benchmark
from benchmarks.rdma_core.suite import rdma_core

BENCHMARKS: list[Benchmark] = [
    release.release_one_flow,
    release.release_incast,
    release.release_permutation,
    release.release_demo,
    release.release_memory,
    engine.against_veths,
    engine.against_netem,
    engine.repeat_overhead,
    engine.all_features,
    engine.modern_features,
    scale.hosts_128,
    scale.hosts_256,
    whole_runs.packet_hop,
    whole_runs.thousand_hosts,
    scale.build_growth,
    scale.build_against_mininet,
    scale.long_run_memory,
    replay.training_step,
    programs.further_test,
    programs.polling,
    programs.idle_hour,
    programs.many_flows,
    queue_pairs.queue_pair_churn,
    queue_pairs.repeated_flows,
    rdma_core,
    checking.validate_largest,
    sweeps.two_cores,
    reports.report_time,
    reports.report_size,
    reports.sampling,
]


def main(wanted: list[str]) -> int:
    known = {benchmark.__name__: benchmark for benchmark in BENCHMARKS}
    if unknown := set(wanted) - set(known):
        sys.exit(f"unknown benchmark {min(unknown)}. Choose from {', '.join(known)}")
    missed = 0
    for name in wanted or known:
        figure = known[name]()
        missed += figure.ratio > figure.most
        verdict = "MISSED" if figure.ratio > figure.most else "met"
        print(f"{name:<22} {figure.ratio:5.2f}, at most {figure.most:g}: {verdict}. {figure.details}", flush=True)
    return 1 if missed else 0


sys.exit(main(sys.argv[1:]))
