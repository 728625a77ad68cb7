import errno

import pytest
import torch

from sedstudy.config.space_file import Resources
from sedstudy.errors import InputError
from sedstudy.execution.resources import Node, Share, plan_share

LAPTOP = Node("a laptop", 8, 0, 16 << 30)
SERVER = Node("a server", 32, 2, 256 << 30)
HEAD = Node("the head", 0, 0, 8 << 30)


@pytest.mark.parametrize(
    ("asked", "nodes", "share"),
    [
        ({}, [LAPTOP], Share(1, 0, 8)),
        ({}, [Node("small", 8, 0, 7 << 30)], Share(4, 0, 2)),
        ({"parallel": 2}, [LAPTOP], Share(4, 0, 2)),
        ({"parallel": 99}, [LAPTOP], Share(1, 0, 8)),
        ({"cpus": 3}, [LAPTOP], Share(3, 0, 2)),
        ({}, [HEAD, SERVER, SERVER, LAPTOP], Share(4, 1, 4)),
        ({"gpus": 0.3}, [SERVER], Share(4, 0.3, 6)),
        ({"parallel": 6}, [SERVER], Share(4, 0.3333, 6)),
        ({"gpus": 0}, [SERVER], Share(4, 0, 8)),
    ],
)
def test_what_is_left_out_follows_the_hardware(asked, nodes, share):
    assert plan_share(Resources(**asked), nodes) == share


def test_what_no_node_has_is_refused_unless_the_cluster_can_grow():
    with pytest.raises(
        InputError,
        match=r"resources\.gpus asks for 0\.5 per trial, but a laptop has 8 CPUs and 0 GPUs",
    ):
        plan_share(Resources(gpus=0.5), [LAPTOP])
    assert plan_share(Resources(gpus=0.5, cpus=2, parallel=6), [HEAD], can_grow=True) == Share(
        2, 0.5, 6
    )


@pytest.mark.parametrize(
    ("error", "kind", "words"),
    [
        (torch.OutOfMemoryError("CUDA"), "out_of_memory", "resources.gpus"),
        (OSError(errno.ENOSPC, "No space", "/study/x"), "storage", "/study/x"),
        (KeyError("k"), "crashed", "KeyError"),
    ],
)
def test_an_error_in_a_worker_gets_its_kind_and_advice(error, kind, words):
    from sedstudy.execution.worker import failure_from

    failure = failure_from(error, set())
    assert failure.kind == kind and words in failure.message
