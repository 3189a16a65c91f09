from random import Random

from duecall.domain.policy import TagPolicies, patched
from duecall.shapes.policies import RateLimit, Retry, RetryPolicy, TagPolicy, TagPolicyPatch


def test_a_tag_gets_its_own_policy_or_else_that_of_its_longest_pattern():
    random = Random(1)

    def word(shortest):
        return "".join(random.choices("ab:", k=random.randint(shortest, 4)))

    for _ in range(300):
        names = {random.choice((word(1), word(0) + "*")) for _ in range(random.randrange(8))}
        policies = TagPolicies(TagPolicy(tag=name) for name in names)
        for tag in (word(1) for _ in range(20)):
            patterns = [name for name in names if name[-1] == "*" and tag.startswith(name[:-1])]
            expected = tag if tag in names else max(patterns, key=len, default=None)
            assert getattr(policies.of(tag), "tag", None) == expected


def test_retries_follow_the_trigger_then_its_tags_then_its_project():
    project = RetryPolicy(retry_max_attempts=9)
    policies = TagPolicies(
        [
            TagPolicy(tag="silent", retry_max_attempts=1),
            TagPolicy(tag="few", retry_strategy="fixed", retry_max_attempts=2),
            TagPolicy(tag="slow:*", retry_strategy="fixed", retry_initial_delay_seconds=90),
        ]
    )

    def applied(own, *tags):
        found = policies.retry(own, tags, project)
        policy = found.policy
        return found.source, found.tags, policy.max_attempts, policy.initial_delay_seconds

    assert applied(Retry(max_attempts=7), "few") == ("trigger", (), 7, 30)
    assert applied(None, "silent", "few", "slow:1", "slow:2") == ("tags", ("few", "slow:*"), 2, 90)
    assert applied(None, "silent", "unknown") == ("project", (), 9, 30)


def test_the_shortest_timeout_of_any_tag_replaces_the_default():
    timeouts = {"short": 0.25, "long": 900, "silent": None}
    policies = TagPolicies(TagPolicy(tag=t, request_timeout_seconds=s) for t, s in timeouts.items())
    assert policies.timeout_ms(timeouts) == 250
    assert policies.timeout_ms(["long", "silent"]) == 900_000
    assert policies.timeout_ms(["silent", "unknown"]) == 300_000


def test_a_patch_sets_what_it_names_and_null_puts_the_default_back():
    blank = TagPolicy(tag="a")
    full = TagPolicy(tag="a", retry_jitter=True, rate_limit=RateLimit(1, 1), retry_on="non_2xx")
    patch = TagPolicyPatch(retry_on=None, rate_limit=None, retry_initial_delay_seconds=0)
    assert patched(full, TagPolicyPatch(), blank) == full
    assert patched(full, patch, blank) == TagPolicy(
        tag="a", retry_jitter=True, retry_initial_delay_seconds=0
    )
