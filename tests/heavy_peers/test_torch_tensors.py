"""The accumulator with real tensors."""

import pickle

import pytest
import torch

from refmap.accumulator import Accumulator

# Every type holds these exactly. Miss, hit among two truths: all-point AP is 1/2 * 1/2.
TRUTHS = [[0, 0, 10, 10], [20, 20, 40, 40]]
FOUND, SCORES = [[64, 64, 80, 80], [0, 0, 10, 10]], [0.75, 0.5]


def batch(dtype=torch.float32, requires_grad=False):
    def output(values):
        return torch.tensor(values, dtype=dtype, requires_grad=requires_grad) * 1

    labels = torch.ones(2, dtype=torch.int64)
    truths = {
        "boxes": torch.tensor(TRUTHS),
        "labels": labels.to(torch.uint8),
        "iscrowd": torch.zeros(2, dtype=torch.bool),
        "area": output([100, 400]),
        "image_id": torch.tensor([42]),
        "masks": torch.zeros(2, 8, 8),
    }
    return [{"boxes": output(FOUND), "labels": labels, "scores": output(SCORES)}], [truths]


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_tensors_of_any_float_type_are_read(dtype, requires_grad):
    accumulator = Accumulator("voc2012")
    accumulator.update(*batch(dtype, requires_grad))
    result = accumulator.compute()
    assert (result.metrics["AP"], result.dataset.images) == (0.25, ("42",))
    assert b"torch" not in pickle.dumps(accumulator)


def test_views_lists_of_tensors_and_empty_tensors_are_read():
    [found], [truths] = batch(requires_grad=True)
    table = torch.cat([found["boxes"], found["scores"][:, None], found["labels"][:, None]], dim=1)
    sliced = {"boxes": list(table[:, :4]), "scores": list(table[:, 4]), "labels": table[:, 5]}
    empty = {"boxes": torch.zeros(0, 4), "labels": torch.zeros(0), "scores": torch.zeros(0)}
    accumulator = Accumulator("voc2012")
    no_truths = {"boxes": empty["boxes"], "labels": empty["labels"]}
    accumulator.update([sliced, empty], [truths, no_truths], image_ids=torch.tensor([42, 43]))
    assert accumulator.compute().metrics["AP"] == 0.25


def test_a_tensor_that_is_reused_leaves_the_result_as_it_is():
    detections, truths = batch(torch.float64)
    accumulator = Accumulator("voc2012")
    accumulator.update(detections, truths)
    detections[0]["boxes"].zero_()
    assert accumulator.compute().metrics["AP"] == 0.25


def shard(rank, store, queue):
    torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    accumulator = Accumulator("voc2012")
    for index in torch.utils.data.DistributedSampler(range(3), shuffle=False):
        detections, [truths] = batch()
        accumulator.update(detections, [{**truths, "image_id": index}])
    gathered = [None, None]
    torch.distributed.all_gather_object(gathered, accumulator)
    gathered[0].merge(*gathered[1:])
    result = gathered[0].compute()
    queue.put((result.metrics["AP"], [notice.code for notice in result.notices]))
    torch.distributed.destroy_process_group()


def test_processes_gather_and_merge_what_a_distributed_sampler_padded(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    queue = torch.multiprocessing.get_context("fork").SimpleQueue()
    arguments = tmp_path / "store", queue
    torch.multiprocessing.start_processes(shard, arguments, nprocs=2, start_method="fork")
    assert queue.get() == queue.get() == (pytest.approx(0.25), ["repeated-images"])
