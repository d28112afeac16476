"""A small transformer's training loop, in one of several manners. Prints its losses."""

import json
import sys
from functools import partial

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

STEPS = 6


def model_and_optimiser(layers=2, **options):
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(64, 4, 128, dropout=0.0, batch_first=True)
    model = nn.TransformerEncoder(layer, layers, enable_nested_tensor=False).cuda()
    return model, torch.optim.AdamW(model.parameters(), lr=1e-3, **options)


def step(model, optimiser, batch):
    optimiser.zero_grad()
    loss = (model(batch) - batch.flip(1)).square().mean()
    loss.backward()
    optimiser.step()
    return loss.detach()


def batches():
    return torch.randn(STEPS, 8, 16, 64, generator=torch.Generator().manual_seed(1))


def plain():
    model, optimiser = model_and_optimiser()
    losses = [step(model, optimiser, batch.cuda()).item() for batch in batches()]
    image = batches().cuda()
    convolved = nn.Conv2d(8, 8, 3).cuda()(image)
    return [
        *losses,
        torch.fft.rfft2(convolved).abs().mean().item(),
        torch.linalg.qr(image[0, 0])[1].norm().item(),
    ]


def compiled():
    model = nn.Sequential(nn.Linear(64, 64), nn.GELU(), nn.Linear(64, 64))
    optimiser = torch.optim.SGD(model.cuda().parameters(), lr=0.1)
    model = torch.compile(model, mode="reduce-overhead")
    return [step(model, optimiser, batch.cuda()).item() for batch in batches()]


def graphs():
    model, optimiser = model_and_optimiser(capturable=True)
    static = batches()[0].cuda()
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step(model, optimiser, static)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step(model, optimiser, static)
    losses = []
    for batch in batches():
        static.copy_(batch)
        graph.replay()
        losses.append(loss.item())
    return losses


def workers():
    model, optimiser = model_and_optimiser()
    loader = torch.utils.data.DataLoader(
        batches().flatten(0, 1), batch_size=8, num_workers=2, pin_memory=True
    )
    return [
        step(model, optimiser, batch.cuda(non_blocking=True)).item()
        for _ in range(2)
        for batch in loader
    ]


def streams():
    model, optimiser = model_and_optimiser()
    upload, download, main = (
        torch.cuda.Stream(),
        torch.cuda.Stream(),
        torch.cuda.current_stream(),
    )
    losses = torch.zeros(STEPS).pin_memory()
    for index, batch in enumerate(batches().pin_memory()):
        with torch.cuda.stream(upload):
            uploaded = batch.cuda(non_blocking=True) * 2
        main.wait_stream(upload)
        uploaded.record_stream(main)
        loss = step(model, optimiser, uploaded)
        download.wait_stream(main)
        with torch.cuda.stream(download):
            losses[index].copy_(loss, non_blocking=True)
        loss.record_stream(download)
    torch.cuda.synchronize()
    return losses.tolist()


def decoding():
    """A language model with a cache that grows by copying, and tokens that are kept."""
    import transformers

    sizes = {"n_layer": 2, "n_embd": 256, "n_head": 4, "vocab_size": 500}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes)).cuda().eval()
    prompt = torch.randint(500, (32, 4)).cuda()
    return model.generate(prompt, max_new_tokens=300, do_sample=False)[0].tolist()


def mixed_precision():
    model, optimiser = model_and_optimiser(fused=True)
    scaler, losses = torch.amp.GradScaler(), []
    for batch in batches().cuda():
        optimiser.zero_grad()
        with torch.autocast("cuda"):
            hidden = batch.requires_grad_()
            for layer, reentrant in zip(model.layers, [True, False], strict=True):
                hidden = checkpoint(layer, hidden, use_reentrant=reentrant)
            loss = (hidden - batch.flip(1)).square().mean()
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        losses.append(loss.item())
    return losses


def distributed(wrap):
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
    model = wrap(model_and_optimiser(layers=3)[0])
    optimiser = torch.optim.AdamW(model.parameters())
    losses = [step(model, optimiser, batch.cuda()) for batch in batches()]
    losses = torch.stack(losses).tolist()
    torch.distributed.destroy_process_group()
    return losses


def ddp():
    return distributed(partial(nn.parallel.DistributedDataParallel, bucket_cap_mb=0.1))


def fsdp():
    from torch.distributed import fsdp

    return distributed(
        partial(
            fsdp.FullyShardedDataParallel,
            auto_wrap_policy=fsdp.wrap.ModuleWrapPolicy([nn.TransformerEncoderLayer]),
            mixed_precision=fsdp.MixedPrecision(torch.bfloat16),
            cpu_offload=fsdp.CPUOffload(True),
            device_id=0,
        )
    )


def fsdp2():
    from torch.distributed import fsdp

    def wrap(model):
        policy = fsdp.MixedPrecisionPolicy(torch.bfloat16)
        for part in [*model.layers, model]:
            fsdp.fully_shard(part, mp_policy=policy)
        return model

    return distributed(wrap)


def measured_work():
    """What torch.profiler and offtrace are compared on: long enough that timing noise is small."""
    model, optimiser = model_and_optimiser()
    matrix, pinned = (
        torch.ones(4096, 4096, device="cuda"),
        torch.ones(4096, 4096).pin_memory(),
    )

    def work():
        for batch in batches():
            step(model, optimiser, batch.cuda())
            for _ in range(8):
                matrix.copy_(pinned, non_blocking=True)
                torch.mm(matrix, matrix)
        torch.cuda.synchronize()

    work()
    return work


def ranged():
    work = measured_work()
    with torch.cuda.nvtx.range("measured"):
        work()
    return []


def profiled():
    work = measured_work()
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CUDA]
    ) as profile:
        work()
    profile.export_chrome_trace(sys.argv[2])
    return []


def faulty():
    table = torch.zeros(4, device="cuda")
    index = torch.tensor([99], device="cuda")
    torch.cuda.synchronize()
    table[index] = 1.0  # the fault
    torch.cuda.synchronize()


if __name__ == "__main__":
    torch.manual_seed(0)
    print(json.dumps([round(value, 5) for value in globals()[sys.argv[1]]()]))
