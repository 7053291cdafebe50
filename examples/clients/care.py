"""What the careful clients share: one layer of retries, two time limits, and no text until the answer is whole."""

import time

ATTEMPTS = 3
IDLE_SECONDS = 3  # without a byte; production wants more of both
DEADLINE_SECONDS = 6  # for one attempt, since pings and endless tokens defeat the idle timeout
LONGEST_WAIT = 10


class Passing(Exception):
    """A failure that another attempt may cure."""

    def __init__(self, reason, retry_after=None):
        super().__init__(reason)
        self.retry_after = float(retry_after or 0)


def checked(text, finish_reason, normal):
    if finish_reason is None:
        raise Passing("the stream ended early")
    if finish_reason != normal or not text:
        raise RuntimeError(f"no whole answer: {finish_reason}")
    return text


def with_deadline(response):
    """An httpx response hook. It looks at the clock on each read, so it also sees the pings that SDKs hide."""
    deadline, iter_raw = time.monotonic() + DEADLINE_SECONDS, response.iter_raw

    def reads(*arguments, **named):
        for data in iter_raw(*arguments, **named):
            if time.monotonic() > deadline:
                response.close()
                raise Passing("the answer took too long")
            yield data

    response.iter_raw = reads


def with_retries(attempt):
    for number in range(1, ATTEMPTS + 1):
        try:
            return attempt()
        except Passing as failure:
            if number == ATTEMPTS or failure.retry_after > LONGEST_WAIT:
                raise
            time.sleep(max(failure.retry_after, 0.1 * 2**number))
