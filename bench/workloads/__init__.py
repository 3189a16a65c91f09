"""A workload takes a `Rig`, and yields a label and its figures for each thing that it measures."""

from bench.workloads import core, dashboard, isolation, outage, size, targets, tools, writes

WORKLOADS = {
    run.__name__.replace("_", "-"): run
    for run in (
        core.headline,
        core.right_now,
        core.nodes,
        core.mixed,
        core.slow_disk,
        core.overload,
        writes.bulk,
        writes.declare,
        writes.keys,
        writes.edits,
        isolation.held,
        isolation.hung,
        isolation.tenants,
        isolation.generators,
        targets.https,
        targets.origins,
        targets.slow_targets,
        targets.big_bodies,
        targets.retries,
        targets.signing,
        outage.outage,
        outage.replay,
        tools.client,
        tools.cli,
        size.million,
        dashboard.dashboard,
        size.ten_million,
    )
}
