"""An ordered tag's order holds whichever nodes take and send its jobs."""

from tests.harness import Reply, eventually


def test_jobs_arrive_one_at_a_time_and_in_order(apis, target):
    apis[0].set_tag_policy("t", ordered=True, retryOn="transient", retryInitialDelaySeconds=0.05)
    target.script("/3", Reply(500), Reply(500), Reply())
    for n in range(12):
        apis[n % 3].add(target.url(f"/{n}"), "2020-01-01", run_missed="true", tags="t")
    eventually(lambda: len(target.requests()) == 14)
    assert [int(one.path[1:]) for one in target.requests()] == sorted([*range(12), 3, 3])
    assert target.most_at_once == 1
