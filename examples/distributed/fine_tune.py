"""Fine-tunes a Torch7 classifier on several processes or machines. Start it with torchrun."""

import argparse
import os

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import legacy_nn


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", help="a .t7 table with a model")
    parser.add_argument("data", help="a .t7 table with images, and labels that count from 1")
    parser.add_argument("output", help="where to write the state dict")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--batch", type=int, default=40, help="samples in a step, over all processes")
    parser.add_argument("--lr", type=float, default=0.01)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if torch.cuda.is_available() else "cpu")
    if device.type == "cuda":
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    processes = dist.get_world_size()
    if options.batch % processes:
        raise SystemExit(f"--batch must be a multiple of the number of processes, {processes}")

    net = legacy_nn.to_torch(legacy_nn.load(options.checkpoint)["model"]).to(device).train()
    if device.type == "cuda":
        # Otherwise each process normalises by the statistics of its own share of the batch.
        net = torch.nn.SyncBatchNorm.convert_sync_batchnorm(net)
    parallel = DistributedDataParallel(net)
    optimizer = torch.optim.SGD(parallel.parameters(), lr=options.lr, momentum=0.9)

    data = legacy_nn.load(options.data)
    samples = TensorDataset(data["images"].to(next(net.parameters()).dtype), data["labels"].long() - 1)
    sampler = DistributedSampler(samples)
    loader = DataLoader(samples, options.batch // processes, sampler=sampler, drop_last=True)

    for epoch in range(options.epochs):
        sampler.set_epoch(epoch)
        total = torch.zeros((), device=device)
        for images, labels in loader:
            # This is the same loss whether or not the model ends in LogSoftMax.
            loss = F.cross_entropy(parallel(images.to(device)), labels.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach()
        dist.all_reduce(total)
        if dist.get_rank() == 0:
            print(f"epoch {epoch + 1}: loss {total.item() / processes / len(loader):.4f}")

    if dist.get_rank() == 0:
        torch.save(net.state_dict(), options.output)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
