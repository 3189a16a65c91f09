"""Celery eta tasks on Redis. Run as a script for the API; the worker imports it."""

from __future__ import annotations

import os

import urllib3
from celery import Celery

app = Celery("bench", broker=os.environ["DATABASE_URL"])
app.conf.update(task_ignore_result=True, task_acks_late=True, worker_prefetch_multiplier=64)
pool = urllib3.PoolManager(retries=False)


@app.task(name="fire", autoretry_for=(Exception,), max_retries=2)
def fire(url: str, content_type: str, body: str) -> None:
    reply = pool.request("POST", url, body=body, headers={"content-type": content_type})
    if reply.status >= 400:
        raise RuntimeError(f"status {reply.status}")


if __name__ == "__main__":
    import uvloop
    from front import Trigger, serve

    async def store(triggers: list[Trigger]) -> None:
        with app.producer_or_acquire() as producer:  # Celery has no bulk publish
            for trigger in triggers:
                fire.apply_async(tuple(trigger[1:]), eta=trigger.due, producer=producer)

    uvloop.run(serve(store))
