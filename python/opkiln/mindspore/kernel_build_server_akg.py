"""The child process that MindSpore asks for kernels. MindSpore fixes this file's name.

It gets two descriptors of pipes. Each line that arrives has one line as its answer.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path


def serve(messages: Iterator[str]) -> Iterator[str]:
    from opkiln.mindspore.builder import Builder

    builder = Builder()
    settings: list[str] = []
    attributes = "{}"
    requests: list[str] = []
    for message in messages:
        answer = "ACK"
        if message == "AKG/START":
            settings = []
            for _ in range(3):  # The number of processes, a timeout and the platform.
                yield "ACK"
                settings.append(next(messages))
        elif message == "AKG/ATTR":
            yield "ACK"
            attributes = next(messages)
        elif message == "AKG/DATA":
            requests = []
        elif message.startswith("{"):
            requests.append(message)
        elif message == "AKG/WAIT":
            # An exception ends this process, and MindSpore then raises. After the answer "False"
            # it would split the groups instead, which can break the model.
            builder.build(requests, attributes, *settings)
            answer = "True"
        elif message != "FINISH":
            answer = "ERR"
        yield answer


def main() -> None:
    # Python has put this file's folder first. The job may have found opkiln in any place.
    sys.path = [*sys.path[1:], str(Path(__file__).parents[2])]
    with (
        os.fdopen(int(sys.argv[1]), encoding="utf-8") as incoming,
        os.fdopen(int(sys.argv[2]), "w", buffering=1) as outgoing,
    ):
        for answer in serve(line.removesuffix("\n") for line in incoming):
            outgoing.write(f"[~]{answer}\n")


if __name__ == "__main__":
    main()
